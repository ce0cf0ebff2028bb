data "ingle_egress_policy" "github" {
  name = "github-read"
}

resource "ingle_sandbox" "agent" {
  name            = "refactor-agent"
  egress_policies = [data.ingle_egress_policy.github.id]
}
