resource "ingle_api_key" "ada" {
  team       = ingle_team.payments.id
  principal  = ingle_principal.ada.id
  name       = "ada-laptop"
  role       = "sandbox_user"
  sha256     = var.ada_key_sha256
  expires_at = "2030-01-31T00:00:00Z"
}
