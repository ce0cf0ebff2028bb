# Hands what the first apply gave the instance to the Go test.
resource "terraform_data" "export" {
  for_each = { user-data = google_compute_instance.host.metadata["startup-script"] }

  provisioner "local-exec" {
    command     = "printf %s \"$TEXT\" >${each.key}"
    environment = { TEXT = each.value }
  }
}
