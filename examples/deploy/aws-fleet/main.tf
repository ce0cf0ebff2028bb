terraform {
  required_version = ">= 1.11"

  required_providers {
    aws = { source = "hashicorp/aws", version = "~> 6.46" }
  }
}

locals {
  tags       = merge({ Name = var.name }, var.tags)
  fleet_port = 7071
  region     = split(":", aws_secretsmanager_secret.master_key.arn)[3]
}

module "host" {
  source   = "../aws"
  for_each = var.hosts

  name          = "${var.name}-${each.key}"
  zone          = each.value.zone
  subnet_id     = each.value.subnet_id
  private_ip    = each.value.private_ip
  instance_type = coalesce(each.value.instance_type, var.instance_type)
  tls_names     = concat(each.value.tls_names, var.tls_names)

  network_id      = var.network_id
  allowed_cidrs   = var.allowed_cidrs
  extra_ports     = var.extra_ports
  package_url     = var.package_url
  package_sha256  = var.package_sha256
  firecracker_url = var.firecracker_url
  tls_secret      = var.tls_secret
  data_gib        = var.data_gib
  disk_key_id     = var.disk_key_id
  image           = var.image
  tags            = var.tags

  settings = merge(var.settings, {
    database-url-file = "/etc/ingle/database-url"
    bucket            = "s3://${aws_s3_bucket.fleet.bucket}"
    host-name         = each.key
    host-label        = [for key, value in merge({ zone = each.value.zone }, each.value.labels) : "${key}=${value}"]
  })

  fleet = {
    first             = each.key == keys(var.hosts)[0]
    revision          = each.value.revision
    secret_ids        = local.secret_ids
    security_group_id = aws_security_group.hosts.id
    bucket_arn        = aws_s3_bucket.fleet.arn
    database_ca_url   = coalesce(var.database_ca_url, "https://truststore.pki.rds.amazonaws.com/${local.region}/${local.region}-bundle.pem")
  }
}

resource "aws_security_group" "hosts" {
  name_prefix = "${var.name}-hosts-"
  description = "The hosts of an Ingle fleet"
  vpc_id      = var.network_id
  tags        = local.tags

  ingress {
    protocol  = "tcp"
    from_port = local.fleet_port
    to_port   = local.fleet_port
    self      = true
  }
}
