terraform {
  required_version = ">= 1.11"

  required_providers {
    ingle = { source = "terraform.local/ingle/ingle" }
  }
}

provider "ingle" {
  endpoint = "https://ingle.example.com:7070"
  ca_file  = "${path.module}/ingle-ca.pem"
  # The API key comes from INGLE_API_KEY.
}
