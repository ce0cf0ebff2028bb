terraform {
  required_version = ">= 1.11"

  required_providers {
    ingle = { source = "terraform.local/ingle/ingle" }
  }
}

provider "ingle" {} # reads INGLE_ENDPOINT, and an operator's INGLE_API_KEY

# Sandboxes, secrets and policies are made in their provider's team.
provider "ingle" {
  alias = "payments"
  team  = ingle_team.payments.id
}

variable "ada_key_sha256" {
  description = "The digest that `ingle key generate` printed on Ada's machine. She keeps the key."
  type        = string
}

variable "repository" {
  description = "The team's GitHub repository, as OWNER/NAME."
  type        = string
}

variable "github_token" {
  description = "A token for the repository. It reaches neither the state nor the workspace."
  type        = string
  ephemeral   = true
  sensitive   = true
}

variable "template" {
  type    = string
  default = "python-node"
}

resource "ingle_team" "payments" {
  name  = "payments"
  quota = { sandboxes = 20, vcpu = 16, memory_mib = 32768 }
}

# An engineer, who reaches only what she owns or is granted.

resource "ingle_principal" "ada" {
  team = ingle_team.payments.id
  name = "ada@example.com"
}

resource "ingle_api_key" "ada" {
  team      = ingle_team.payments.id
  principal = ingle_principal.ada.id
  name      = "ada-laptop"
  role      = "sandbox_user"
  sha256    = var.ada_key_sha256
}

resource "ingle_secret" "github" {
  provider = ingle.payments

  name             = "github"
  preset           = "github"
  scope            = { repositories = [var.repository], access = "write" }
  value_wo         = var.github_token
  value_wo_version = 1 # raise it to send a new token
}

# With this she can bind the secret to sandboxes that she makes herself.
resource "ingle_grant" "ada_github" {
  team      = ingle_team.payments.id
  principal = ingle_principal.ada.id
  secret    = ingle_secret.github.id
}

resource "ingle_sandbox" "ada" {
  provider = ingle.payments

  name          = "workspace-ada"
  owner         = ingle_principal.ada.id
  template      = var.template
  secrets       = { GITHUB_TOKEN = ingle_secret.github.id }
  egress        = { allow = [{ host = "github.com" }, { host = "api.github.com" }] }
  desired_state = "paused"
}

# A pipeline, which manages the team from the repository's main branch with no stored key.

resource "ingle_principal" "pipeline" {
  team = ingle_team.payments.id
  name = "pipeline"
  kind = "service"
}

resource "ingle_oidc_trust" "github_actions" {
  team      = ingle_team.payments.id
  principal = ingle_principal.pipeline.id
  name      = "github-actions"
  role      = "team_admin"
  issuer    = "https://token.actions.githubusercontent.com"
  audience  = "ingle"
  subject   = "repo:${var.repository}:ref:refs/heads/main"
}

output "pipeline_env" {
  description = "For a GitHub Actions job that has the permission id-token: write."
  value = {
    INGLE_OIDC_TRUST    = ingle_oidc_trust.github_actions.id
    INGLE_OIDC_AUDIENCE = ingle_oidc_trust.github_actions.audience
  }
}
