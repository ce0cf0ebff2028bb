terraform {
  required_version = ">= 1.11"

  required_providers {
    ingle = { source = "terraform.local/ingle/ingle" }
  }
}

provider "ingle" {} # reads INGLE_ENDPOINT and INGLE_API_KEY

variable "engineers" {
  description = "Who gets a workspace. Removing a name deletes that workspace and its files."
  type        = set(string)
}

variable "repository" {
  description = "The GitHub repository to clone, as OWNER/NAME."
  type        = string
}

variable "github_token" {
  description = "A token for the repository. It reaches neither the state nor the workspaces."
  type        = string
  ephemeral   = true
  sensitive   = true
}

variable "template" {
  type    = string
  default = "python-node"
}

resource "ingle_secret" "github" {
  name             = "workspaces-github"
  preset           = "github"
  scope            = { repositories = [var.repository], access = "write" }
  value_wo         = var.github_token
  value_wo_version = 1 # raise it to send a new token
}

resource "ingle_egress_policy" "development" {
  name = "workspaces-development"
  allow = [
    { host = "github.com" },
    { host = "api.github.com" },
    { host = "pypi.org", methods = ["GET", "HEAD"] },
    { host = "files.pythonhosted.org", methods = ["GET", "HEAD"] },
    { host = "registry.npmjs.org", methods = ["GET", "HEAD"] },
  ]
}

module "workspace" {
  source   = "../modules/workspace"
  for_each = var.engineers

  name            = "workspace-${each.key}"
  owner           = each.key
  template        = var.template
  repository      = var.repository
  egress_policies = [ingle_egress_policy.development.id]
  secrets         = { GITHUB_TOKEN = ingle_secret.github.id }
  setup_script    = "[ ! -e requirements.txt ] || pip install -q -r requirements.txt"
}

output "workspaces" {
  value = { for engineer, workspace in module.workspace : engineer => workspace.name }
}
