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
  hosts            = ["api.github.com"]
  auth             = { type = "bearer" }
  value_wo         = var.github_token
  value_wo_version = 1
}

resource "ingle_secret" "search" {
  name             = "search"
  hosts            = ["*.search.example.com"]
  auth             = { type = "api-key", header = "X-Api-Key" }
  value_wo         = var.search_key
  value_wo_version = 1
}
