# Hands what the first apply gave the instance to the Go test.
resource "terraform_data" "export" {
  for_each = {
    user-data   = azurerm_linux_virtual_machine.host.user_data
    custom-data = nonsensitive(azurerm_linux_virtual_machine.host.custom_data)
  }

  provisioner "local-exec" {
    command     = "printf %s \"$TEXT\" >${each.key}"
    environment = { TEXT = each.value }
  }
}
