terraform {
  required_version = ">= 1.11"

  required_providers {
    azurerm = { source = "hashicorp/azurerm", version = "~> 4.74" }
  }
}

variable "instance_type" {
  description = "A size of the series Ds, Das, Es or Eas, in version 5 or 6, such as Standard_D16s_v5."
  type        = string

  validation {
    condition     = can(regex("^Standard_[DE][0-9]+a?s_v[56]$", var.instance_type))
    error_message = "The host needs nested virtualization and premium storage. Give instance_type a Ds, Das, Es or Eas size of version 5 or 6, such as Standard_D16s_v5."
  }
}

variable "location" {
  description = "The subnet's region, such as westeurope. It cannot be changed."
  type        = string
}

variable "zone" {
  description = "An availability zone, such as 1, or null in a region that has none. It cannot be changed."
  type        = string
}

variable "resource_group_name" {
  description = "An existing resource group. It cannot be changed."
  type        = string
}

variable "ssh_public_key" {
  description = "Azure makes no Linux VM without a key or a password. The SSH port stays closed."
  type        = string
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

  data_device = local.nvme ? "/dev/disk/azure/data/by-lun/${local.lun}" : "/dev/disk/azure/scsi1/lun${local.lun}"
  cloud = {
    scheme  = "az"
    program = file("${path.module}/cloud.py")
    config = {
      client_id    = azurerm_user_assigned_identity.host.client_id
      metadata_url = local.metadata_url
      storage_url  = var.storage_account_id == null ? null : "https://${basename(var.storage_account_id)}.blob.core.windows.net"
      secrets      = local.secret_urls
    }
  }
}

locals {
  name         = module.boot.name
  nvme         = !endswith(var.instance_type, "_v5")
  lun          = 0
  metadata_url = "http://169.254.169.254"

  # Custom data cannot change and user data can, but cloud-init reads neither after
  # the first boot. So the first holds only what runs the second at every boot.
  loader       = <<-END
    #!/bin/sh
    set -eu
    file=$(mktemp)
    trap 'rm -f "$file"' EXIT
    curl -fsS --noproxy '*' --max-time 30 --retry 20 --retry-delay 5 --retry-all-errors -H Metadata:true -o "$file" \
      '${local.metadata_url}/metadata/instance/compute/userData?api-version=2021-01-01&format=text'
    script=$(base64 -d "$file")
    printf '%s\n' "$script" >"$file"
    sh "$file"
  END
  cloud_config = { write_files = [{ path = "/var/lib/cloud/scripts/per-boot/ingle", permissions = "0700", content = replace(local.loader, "\r\n", "\n") }] }
}

resource "azurerm_linux_virtual_machine" "host" {
  name                  = local.name
  resource_group_name   = var.resource_group_name
  location              = var.location
  zone                  = var.zone
  size                  = var.instance_type
  disk_controller_type  = local.nvme ? "NVMe" : "SCSI"
  network_interface_ids = [azurerm_network_interface.host.id]
  custom_data           = base64encode("#cloud-config\n${yamlencode(local.cloud_config)}")
  user_data             = base64encode(module.boot.script)
  source_image_id       = var.image
  tags                  = var.tags

  admin_username                  = "azureuser"
  disable_password_authentication = true

  admin_ssh_key {
    username   = "azureuser"
    public_key = var.ssh_public_key
  }

  dynamic "source_image_reference" {
    for_each = var.image == null ? [1] : []

    content {
      publisher = "Canonical"
      offer     = "ubuntu-24_04-lts"
      sku       = "server"
      version   = "latest"
    }
  }

  os_disk {
    caching                = "ReadWrite"
    storage_account_type   = "Premium_LRS"
    disk_encryption_set_id = var.disk_key_id
  }

  identity {
    type         = "UserAssigned"
    identity_ids = [azurerm_user_assigned_identity.host.id]
  }

  # Keeps the serial log, where bootstrap.sh reports.
  boot_diagnostics {}

  lifecycle {
    ignore_changes = [admin_ssh_key, custom_data, source_image_id, source_image_reference]

    precondition {
      condition     = length(base64encode(module.boot.script)) <= 65536
      error_message = "The user data is ${length(base64encode(module.boot.script))} bytes in base64, and Azure allows 65536. Shorten settings."
    }
  }

  depends_on = [
    azurerm_network_interface_security_group_association.host,
    azurerm_role_assignment.objects, azurerm_role_assignment.tls, azurerm_role_assignment.vault,
  ]
}

resource "azurerm_managed_disk" "data" {
  name                          = "${local.name}-data"
  resource_group_name           = var.resource_group_name
  location                      = var.location
  zone                          = var.zone
  storage_account_type          = "Premium_LRS"
  create_option                 = "Empty"
  disk_size_gb                  = var.data_gib
  disk_encryption_set_id        = var.disk_key_id
  network_access_policy         = "DenyAll"
  public_network_access_enabled = false
  tags                          = var.tags

  lifecycle {
    prevent_destroy = true
  }

  # A disk in another region than the subnet's could not be replaced.
  depends_on = [azurerm_network_interface.host]
}

resource "azurerm_virtual_machine_data_disk_attachment" "data" {
  virtual_machine_id = azurerm_linux_virtual_machine.host.id
  managed_disk_id    = azurerm_managed_disk.data.id
  lun                = local.lun
  caching            = "None"

  # The provider would pull the disk out of the running host. The shutdown pauses the
  # sandboxes and unmounts it. If this fails, the apply ends with nothing detached.
  provisioner "local-exec" {
    when        = destroy
    interpreter = ["az", "vm", "deallocate", "--ids"]
    command     = self.virtual_machine_id
  }
}
