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

variable "app_port" {
  description = "Where the app's development server listens in a workspace."
  type        = number
  default     = 3000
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

resource "ingle_preview" "app" {
  for_each = var.engineers

  sandbox      = module.workspace[each.key].id
  port         = var.app_port
  rewrite_host = true # many development servers answer only to localhost
}

output "previews" {
  description = "Each workspace's private URL, which a request needs a token for."
  value       = { for engineer, preview in ingle_preview.app : engineer => preview.url }
}

output "workspaces" {
  value = { for engineer, workspace in module.workspace : engineer => workspace.name }
}
