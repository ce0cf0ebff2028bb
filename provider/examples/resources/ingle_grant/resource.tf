resource "ingle_grant" "ada_github" {
  principal = ingle_principal.ada.id
  secret    = ingle_secret.github.id
}
