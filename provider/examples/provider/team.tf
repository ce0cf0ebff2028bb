provider "ingle" {
  alias = "payments"
  team  = ingle_team.payments.id
}
