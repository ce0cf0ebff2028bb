output "endpoint" {
  description = "The API's URL."
  value       = "https://${concat(var.tls_names, [azurerm_network_interface.host.private_ip_address])[0]}:${module.boot.port}"
}

output "private_ip" {
  description = "The host's address, which outlives the instance."
  value       = azurerm_network_interface.host.private_ip_address
}

output "secret_ids" {
  description = "The secrets api-key, ca and master-key. They have no value until the host has booted."
  value       = local.secret_ids
}

output "instance_id" {
  description = "The instance."
  value       = azurerm_linux_virtual_machine.host.id
}

output "data_volume_id" {
  description = "The data volume, for snapshots."
  value       = azurerm_managed_disk.data.id
}

output "identity" {
  description = "The principal ID of the host's identity, to grant it more."
  value       = azurerm_user_assigned_identity.host.principal_id
}

output "key_vault_id" {
  description = "The vault that has the secrets."
  value       = azurerm_key_vault.host.id
}
