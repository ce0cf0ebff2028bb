data "ingle_principal" "ada" {
  name = "ada@example.com"
}

resource "ingle_sandbox" "ada" {
  name  = "workspace-ada"
  owner = data.ingle_principal.ada.id
}
