terraform {
  required_version = ">= 1.11"

  required_providers {
    ingle = { source = "terraform.local/ingle/ingle" }
  }
}

provider "ingle" {} # reads INGLE_ENDPOINT and INGLE_API_KEY

variable "repository" {
  description = "The GitHub repository to work on, as OWNER/NAME."
  type        = string
}

variable "anthropic_api_key" {
  type      = string
  ephemeral = true
  sensitive = true
}

variable "github_token" {
  type      = string
  ephemeral = true
  sensitive = true
}

variable "template" {
  type    = string
  default = "claude-code"
}

resource "ingle_secret" "anthropic" {
  name             = "coding-agent-anthropic"
  preset           = "anthropic"
  value_wo         = var.anthropic_api_key
  value_wo_version = 1 # raise it to send a new key
}

resource "ingle_secret" "github" {
  name             = "coding-agent-github"
  preset           = "github"
  scope            = { repositories = [var.repository], access = "write" }
  value_wo         = var.github_token
  value_wo_version = 1
}

resource "ingle_sandbox" "agent" {
  name     = "coding-agent"
  template = var.template
  env      = { REPOSITORY = var.repository }

  secrets = {
    ANTHROPIC_API_KEY = ingle_secret.anthropic.id
    GITHUB_TOKEN      = ingle_secret.github.id
  }

  egress = {
    allow = [{ host = "api.anthropic.com" }, { host = "github.com" }, { host = "api.github.com" }]
  }

  files = {
    "/etc/gitconfig" = {
      content = <<-INI
        [user]
        name = Coding agent
        email = agent@example.com
        [credential "https://github.com"]
        helper = "!f() { echo username=x-access-token; echo password=$GITHUB_TOKEN; }; f"
      INI
    }
  }

  setup_script = <<-SH
    [ -d /workspace/.git ] || git clone -q "https://github.com/$REPOSITORY.git" /workspace
  SH

  pause_when_idle_seconds  = 900
  checkpoint_every_seconds = 3600
}

output "sandbox" {
  value = ingle_sandbox.agent.name
}
