provider "ingle" {
  endpoint            = module.host.endpoint
  api_key             = module.host.api_key
  ca_cert             = module.host.ca_cert
  reads_wait_for_boot = terraform.applying
}

data "ingle_host_capacity" "all" {
  depends_on = [module.host]
}
