resource "ingle_principal" "ada" {
  team = ingle_team.payments.id
  name = "ada@example.com"
}

resource "ingle_principal" "pipeline" {
  team = ingle_team.payments.id
  name = "pipeline"
  kind = "service"
}
