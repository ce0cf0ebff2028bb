variable "github_token" {
  type      = string
  ephemeral = true
}

variable "search_key" {
  type      = string
  ephemeral = true
}

resource "ingle_secret" "github" {
  name             = "github"
  preset           = "github"
  scope            = { repositories = ["acme/*"], access = "read" }
  value_wo         = var.github_token
  value_wo_version = 1
}

resource "ingle_secret" "search" {
  name     = "search"
  hosts    = ["api.search.example.com", "git.search.example.com"]
  auth     = { type = "api-key", header = "X-Api-Key" }
  per_host = [{ hosts = ["git.search.example.com"], type = "basic", username = "agent" }]

  value_wo         = var.search_key
  value_wo_version = 1
}
