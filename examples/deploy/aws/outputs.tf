output "endpoint" {
  description = "The API's URL."
  value       = "https://${concat(var.tls_names, [aws_network_interface.host.private_ip])[0]}:${module.boot.port}"
}

output "private_ip" {
  description = "The host's address, which outlives the instance."
  value       = aws_network_interface.host.private_ip
}

output "secret_ids" {
  description = "The secrets api-key, ca and master-key. They have no value until the host has booted."
  value       = local.secret_ids
}

output "instance_id" {
  description = "The instance."
  value       = aws_instance.host.id
}

output "data_volume_id" {
  description = "The data volume, for snapshots."
  value       = aws_ebs_volume.data.id
}

output "identity" {
  description = "The ARN of the host's role, to grant it more."
  value       = aws_iam_role.host.arn
}
