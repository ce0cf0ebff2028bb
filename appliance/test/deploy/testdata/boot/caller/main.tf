# A configuration that creates its bucket, range and certificate in the same run as the host.
resource "terraform_data" "unknown" {}

module "boot" {
  source = "./.."

  name            = "ingle"
  allowed_cidrs   = [terraform_data.unknown.id]
  extra_ports     = {}
  package_url     = "s3://${terraform_data.unknown.id}/ingle.deb"
  package_sha256  = terraform_data.unknown.id
  firecracker_url = null
  tls_names       = ["ingle.test"]
  tls_secret      = { id = terraform_data.unknown.id }
  settings        = {}
  data_device     = terraform_data.unknown.id
  cloud           = { scheme = "s3", program = "", config = { secret = terraform_data.unknown.id } }
}
