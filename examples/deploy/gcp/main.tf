terraform {
  required_version = ">= 1.11"

  required_providers {
    google = { source = "hashicorp/google", version = "~> 7.33" }
  }
}

variable "instance_type" {
  description = "A machine type of the Intel series N2, N4, C2, C3 or C4, such as n2-standard-16."
  type        = string

  validation {
    condition     = can(regex("^((n[24]|c[234])-(standard|highmem|highcpu)-[0-9]+|n[24]-custom-[0-9]+-[0-9]+(-ext)?)$", var.instance_type))
    error_message = "The host needs nested virtualization. Give instance_type an N2, N4, C2, C3 or C4 type without local SSDs or metal, such as n2-standard-16."
  }
}

variable "zone" {
  description = "A zone of the subnet's region, such as europe-west1-b. It cannot be changed."
  type        = string

  validation {
    condition     = can(regex("^[a-z]+-[a-z]+[0-9]+-[a-z]$", var.zone))
    error_message = "Give zone as a name such as europe-west1-b."
  }
}

module "boot" {
  source = "../boot"

  name            = var.name
  allowed_cidrs   = var.allowed_cidrs
  extra_ports     = var.extra_ports
  package_url     = var.package_url
  package_sha256  = var.package_sha256
  firecracker_url = var.firecracker_url
  tls_names       = var.tls_names
  tls_secret      = var.tls_secret
  settings        = var.settings

  # The guest environment makes this link from the disk's device name, on SCSI and on NVMe.
  data_device = "/dev/disk/by-id/google-${local.device_name}"
  cloud = {
    scheme  = "gs"
    program = file("${path.module}/cloud.py")
    config = {
      metadata_url = "http://169.254.169.254"
      secrets_url  = "https://secretmanager.googleapis.com"
      storage_url  = "https://storage.googleapis.com"
      secrets      = local.readable_secrets
    }
  }
}

locals {
  name        = module.boot.name
  region      = replace(var.zone, "/-[a-z]$/", "")
  device_name = "ingle-data"
  # The fourth generation has no persistent disks.
  disk_type = can(regex("^[nc]4-", var.instance_type)) ? "hyperdisk-balanced" : "pd-balanced"
}

resource "google_compute_instance" "host" {
  name                      = local.name
  zone                      = var.zone
  machine_type              = var.instance_type
  allow_stopping_for_update = true
  labels                    = var.tags

  # A change of metadata_startup_script would replace the instance. One of this key does not.
  metadata = {
    startup-script         = module.boot.script
    enable-oslogin         = "TRUE"
    block-project-ssh-keys = "TRUE"
  }

  advanced_machine_features {
    enable_nested_virtualization = true
  }

  shielded_instance_config {
    enable_secure_boot          = true
    enable_vtpm                 = true
    enable_integrity_monitoring = true
  }

  boot_disk {
    kms_key_self_link = var.disk_key_id

    initialize_params {
      image  = coalesce(var.image, "ubuntu-os-cloud/ubuntu-2404-lts-amd64")
      type   = local.disk_type
      size   = 32
      labels = var.tags
    }
  }

  # As part of the instance, the disk stays attached until a deletion has shut the host down.
  attached_disk {
    source      = google_compute_disk.data.id
    device_name = local.device_name
  }

  network_interface {
    subnetwork = var.subnet_id
    network_ip = google_compute_address.host.address
    nic_type   = "GVNIC"
  }

  service_account {
    email  = google_service_account.host.email
    scopes = ["cloud-platform"]
  }

  lifecycle {
    # The provider replaces an instance for any change of these, labels included.
    ignore_changes = [boot_disk[0].initialize_params]

    precondition {
      condition     = length(module.boot.script) <= 262144
      error_message = "The startup script is ${length(module.boot.script)} bytes, and GCP allows 262144. Shorten settings."
    }
  }

  depends_on = [google_compute_firewall.deny, google_secret_manager_secret_iam_member.host, google_storage_bucket_iam_member.host]
}

resource "google_compute_disk" "data" {
  name   = "${local.name}-data"
  zone   = var.zone
  type   = local.disk_type
  size   = var.data_gib
  labels = var.tags
  # prevent_destroy goes with the module's block, and this does not.
  deletion_policy = "PREVENT"

  dynamic "disk_encryption_key" {
    for_each = var.disk_key_id[*]

    content {
      kms_key_self_link = disk_encryption_key.value
    }
  }

  lifecycle {
    prevent_destroy = true
  }

  # A disk in another region than the subnet's could not be replaced.
  depends_on = [google_compute_address.host]
}
