# Hands what the first apply made to the Go test.
resource "terraform_data" "export" {
  for_each = { user-data = module.host["b"].fleet.user_data, database = local.database }

  provisioner "local-exec" {
    command     = "printf %s \"$TEXT\" >${each.key}"
    environment = { TEXT = each.value }
  }
}
