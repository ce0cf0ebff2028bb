terraform {
  required_providers {
    ingle = { source = "terraform.local/ingle/ingle" }
  }
}

variable "endpoints" {
  type = list(string)
}

variable "template" {
  type = string
}

variable "failover" {
  type = bool
}

provider "ingle" {
  endpoints = var.endpoints
}

resource "ingle_sandbox" "agent" {
  name                     = "declared"
  template                 = var.template
  egress                   = { allow = [{ host = "service.example.com", ports = [80, 7000] }] }
  host_labels              = { size = "large" }
  failover                 = var.failover
  checkpoint_every_seconds = var.failover ? 5 : null
}
