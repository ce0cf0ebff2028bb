data "ingle_secret" "github" {
  name = "github"
}

resource "ingle_sandbox" "agent" {
  name    = "refactor-agent"
  secrets = { GITHUB_TOKEN = data.ingle_secret.github.id }
}
