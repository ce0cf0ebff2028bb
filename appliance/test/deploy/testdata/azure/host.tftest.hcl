mock_provider "azurerm" {
  mock_resource "azurerm_key_vault" {
    defaults = { id = "/subscriptions/00000000-0000-0000-0000-000000000000/resourceGroups/g/providers/Microsoft.KeyVault/vaults/ours" }
  }

  mock_resource "azurerm_linux_virtual_machine" {
    defaults = { id = "/subscriptions/00000000-0000-0000-0000-000000000000/resourceGroups/g/providers/Microsoft.Compute/virtualMachines/ingle" }
  }

  mock_resource "azurerm_managed_disk" {
    defaults = { id = "/subscriptions/00000000-0000-0000-0000-000000000000/resourceGroups/g/providers/Microsoft.Compute/disks/ingle-data" }
  }

  mock_resource "azurerm_network_interface" {
    defaults = { id = "/subscriptions/00000000-0000-0000-0000-000000000000/resourceGroups/g/providers/Microsoft.Network/networkInterfaces/ingle" }
  }

  mock_resource "azurerm_network_security_group" {
    defaults = { id = "/subscriptions/00000000-0000-0000-0000-000000000000/resourceGroups/g/providers/Microsoft.Network/networkSecurityGroups/ingle" }
  }

  mock_resource "azurerm_user_assigned_identity" {
    defaults = {
      id        = "/subscriptions/00000000-0000-0000-0000-000000000000/resourceGroups/g/providers/Microsoft.ManagedIdentity/userAssignedIdentities/ingle"
      client_id = "the-client"
      tenant_id = "00000000-0000-0000-0000-000000000000"
    }
  }
}

variables {
  instance_type       = "Standard_D16s_v5"
  location            = "westeurope"
  zone                = "1"
  resource_group_name = "g"
  ssh_public_key      = "ssh-ed25519 AAAAC3NzaC1lZDI1NTE5AAAAIKp9TTLrv2+BM2CLdJsVLxKKwl+0bRog1Wx6MOvb5Dp9"
  subnet_id           = "/subscriptions/00000000-0000-0000-0000-000000000000/resourceGroups/g/providers/Microsoft.Network/virtualNetworks/n/subnets/s"
  storage_account_id  = "/subscriptions/00000000-0000-0000-0000-000000000000/resourceGroups/g/providers/Microsoft.Storage/storageAccounts/acme"
  tls_secret          = { id = "/subscriptions/00000000-0000-0000-0000-000000000000/resourceGroups/g/providers/Microsoft.KeyVault/vaults/yours/secrets/tls" }
  allowed_cidrs       = ["10.1.0.0/16"]
  extra_ports         = { 9090 = ["10.2.0.0/24"] }
  package_url         = "az://releases/ingle/ingle_1+a_amd64.deb"
  package_sha256      = "aaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaa"
  firecracker_url     = "https://mirror.test/it's?$(false)&`false`;#"
  tls_names           = ["ingle.test", "other.test"]
  settings            = { debian-mirror = "it's \"é\": $HOME #\nEND\n--ingle--\n", max-connections = 7 }
}

run "a_size_without_nesting_is_refused" {
  command = plan

  variables {
    instance_type = "Standard_D16ps_v5"
  }

  expect_failures = [var.instance_type]
}

run "create" {
  assert {
    condition     = output.endpoint == "https://ingle.test:7070"
    error_message = "The endpoint is not the certificate's name."
  }

  assert {
    condition = { for rule in azurerm_network_security_group.host.security_rule : "${rule.priority} ${rule.access} ${rule.destination_port_range}" => (
      rule.access == "Allow" ? one(rule.source_address_prefixes) : rule.source_address_prefix
    ) } == { "100 Allow 7070" = "10.1.0.0/16", "101 Allow 9090" = "10.2.0.0/24", "4096 Deny *" = "*" }
    error_message = "Other ports or ranges are open."
  }

  assert {
    condition     = azurerm_network_interface.host.ip_configuration[0].public_ip_address_id == null && azurerm_linux_virtual_machine.host.disable_password_authentication
    error_message = "The host has a public address or a password."
  }

  assert {
    condition     = azurerm_key_vault.host.network_acls[0].default_action == "Deny" && azurerm_key_vault.host.purge_protection_enabled && azurerm_managed_disk.data.network_access_policy == "DenyAll"
    error_message = "The vault or the disk is exposed."
  }

  assert {
    condition     = can(regex("^ingle-[0-9a-f]{8}$", azurerm_key_vault.host.name))
    error_message = "The vault's name is not its own."
  }

  assert {
    condition     = azurerm_role_assignment.vault.scope == output.key_vault_id && azurerm_role_assignment.tls[0].scope == var.tls_secret.id
    error_message = "The identity reaches other secrets."
  }

  assert {
    condition     = strcontains(azurerm_role_assignment.objects[0].condition, "containers:name] StringEquals 'releases' AND @Resource[Microsoft.Storage/storageAccounts/blobServices/containers/blobs:path] StringEquals 'ingle/ingle_1+a_amd64.deb')")
    error_message = "The identity reaches other blobs."
  }
}

run "an_upgrade_and_a_new_image_keep_the_instance" {
  variables {
    image          = "/subscriptions/00000000-0000-0000-0000-000000000000/resourceGroups/g/providers/Microsoft.Compute/images/new"
    package_sha256 = "bbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbb"
  }

  assert {
    condition     = azurerm_linux_virtual_machine.host.source_image_id != var.image && output.instance_id == run.create.instance_id
    error_message = "The new image would replace the instance."
  }

  assert {
    condition     = strcontains(base64decode(azurerm_linux_virtual_machine.host.user_data), var.package_sha256)
    error_message = "The host would not see the new package."
  }
}

run "a_replacement_keeps_the_data_and_the_address" {
  plan_options {
    # The real provider replaces the attachment with its VM. A mock has to be told.
    replace = [azurerm_linux_virtual_machine.host, azurerm_virtual_machine_data_disk_attachment.data]
  }

  variables {
    image = "/subscriptions/00000000-0000-0000-0000-000000000000/resourceGroups/g/providers/Microsoft.Compute/images/new"
  }

  assert {
    condition     = azurerm_linux_virtual_machine.host.source_image_id == var.image
    error_message = "The new instance has the old image."
  }

  assert {
    condition     = output.data_volume_id == run.create.data_volume_id && output.private_ip == run.create.private_ip && output.secret_ids == run.create.secret_ids
    error_message = "The volume, the address or the secrets changed."
  }
}

run "version_6_has_nvme" {
  command = plan

  variables {
    instance_type = "Standard_E16as_v6"
  }

  assert {
    condition     = azurerm_linux_virtual_machine.host.disk_controller_type == "NVMe" && strcontains(module.boot.script, "/dev/disk/azure/data/by-lun/0")
    error_message = "The host would not find its disk."
  }
}

run "a_blob_needs_its_account" {
  command = plan

  variables {
    storage_account_id = null
  }

  expect_failures = [azurerm_role_assignment.objects]
}

# This run has to fail, which the Go test checks: expect_failures does not cover prevent_destroy.
run "destroy" {
  command = plan

  plan_options {
    replace = [azurerm_managed_disk.data, azurerm_key_vault.host]
  }
}
