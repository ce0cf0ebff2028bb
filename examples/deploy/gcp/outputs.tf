output "endpoint" {
  description = "The API's URL."
  value       = "https://${concat(var.tls_names, [google_compute_address.host.address])[0]}:${module.boot.port}"
}

output "private_ip" {
  description = "The host's address, which outlives the instance."
  value       = google_compute_address.host.address
}

output "secret_ids" {
  description = "The secrets api-key, ca and master-key. They have no value until the host has booted."
  value       = local.secret_ids
}

output "instance_id" {
  description = "The instance."
  value       = google_compute_instance.host.id
}

output "data_volume_id" {
  description = "The data volume, for snapshots."
  value       = google_compute_disk.data.id
}

output "identity" {
  description = "The host's service account as an IAM member, to grant it more."
  value       = google_service_account.host.member
}
