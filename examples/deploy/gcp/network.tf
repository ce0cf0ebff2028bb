variable "network_id" {
  description = "The network, as projects/PROJECT/global/networks/NAME. The firewall rules go in that project."
  type        = string

  validation {
    condition     = can(regex("projects/[^/]+/global/networks/[^/]+$", var.network_id))
    error_message = "Give network_id as projects/PROJECT/global/networks/NAME."
  }
}

variable "subnet_id" {
  description = "A subnet of the network, as projects/PROJECT/regions/REGION/subnetworks/NAME."
  type        = string

  validation {
    condition     = can(regex("projects/[^/]+/regions/${local.region}/subnetworks/[^/]+$", var.subnet_id))
    error_message = "Give subnet_id as projects/PROJECT/regions/${local.region}/subnetworks/NAME, in the region of zone."
  }
}

variable "iap_ssh" {
  description = "Lets Identity-Aware Proxy, and nothing else, reach SSH."
  type        = bool
  default     = false
}

locals {
  network_project = regex("projects/([^/]+)/", var.network_id)[0]
  ingress         = merge(module.boot.ingress, var.iap_ssh ? { 22 = toset(["35.235.240.0/20"]) } : {})
}

# It is apart from the instance, so that the address outlives that.
resource "google_compute_address" "host" {
  name         = local.name
  region       = local.region
  address_type = "INTERNAL"
  subnetwork   = var.subnet_id
  address      = var.private_ip
  labels       = var.tags
}

resource "google_compute_firewall" "allow" {
  for_each                = local.ingress
  name                    = "${local.name}-allow-${each.key}"
  project                 = local.network_project
  network                 = var.network_id
  priority                = 10
  source_ranges           = each.value
  target_service_accounts = [google_service_account.host.email]

  allow {
    protocol = "tcp"
    ports    = [each.key]
  }
}

# Outranks the network's own rules, such as default-allow-ssh.
resource "google_compute_firewall" "deny" {
  name                    = "${local.name}-deny"
  project                 = local.network_project
  network                 = var.network_id
  priority                = 11
  source_ranges           = ["0.0.0.0/0"]
  target_service_accounts = [google_service_account.host.email]

  deny {
    protocol = "all"
  }
}
