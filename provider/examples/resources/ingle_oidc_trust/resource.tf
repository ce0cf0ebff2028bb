resource "ingle_oidc_trust" "github_actions" {
  team      = ingle_team.payments.id
  principal = ingle_principal.pipeline.id
  name      = "github-actions"
  role      = "team_admin"
  issuer    = "https://token.actions.githubusercontent.com"
  audience  = "ingle"
  subject   = "repo:acme/infra:ref:refs/heads/main"
}
