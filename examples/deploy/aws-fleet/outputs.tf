output "endpoints" {
  description = "The API's URL on each host, for the provider's endpoints."
  value       = distinct([for host in module.host : host.endpoint])
}

output "secret_ids" {
  description = "The secrets api-key, ca, master-key and database-url. The first three have no value until a host has booted."
  value       = local.secret_ids
}

output "hosts" {
  description = "Each host's endpoint, private_ip, instance_id, data_volume_id and identity."
  value = { for name, host in module.host : name => {
    for key in ["endpoint", "private_ip", "instance_id", "data_volume_id", "identity"] : key => host[key]
  } }
}

output "outdated_hosts" {
  description = "The hosts for which a change waits until their revision changes."
  value       = [for name, host in module.host : name if host.fleet.outdated]
}

output "bucket" {
  description = "The bucket's name."
  value       = aws_s3_bucket.fleet.bucket
}

output "database_id" {
  description = "The RDS instance's identifier."
  value       = aws_db_instance.fleet.identifier
}
