# Hands what the first apply gave the instance to the Go test.
resource "terraform_data" "export" {
  for_each = { user-data = aws_instance.host.user_data }

  provisioner "local-exec" {
    command     = "printf %s \"$TEXT\" >${each.key}"
    environment = { TEXT = each.value }
  }
}
