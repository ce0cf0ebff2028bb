terraform {
  required_version = ">= 1.11"

  required_providers {
    aws = { source = "hashicorp/aws", version = "~> 6.46" }
  }
}

variable "instance_type" {
  description = "An x86_64 metal type, such as m7i.metal-24xl."
  type        = string
}

variable "zone" {
  description = "The subnet's availability zone, such as eu-west-1a. It cannot be changed."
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
  environment     = local.fleet_environment

  # NVMe devices are numbered in the order that they answer, but their serial is the volume's ID.
  data_device = "/dev/disk/by-id/nvme-Amazon_Elastic_Block_Store_${replace(aws_ebs_volume.data.id, "-", "")}"
  cloud = {
    scheme  = "s3"
    program = file("${path.module}/cloud.py")
    config = {
      region       = local.region
      metadata_url = "http://169.254.169.254"
      secrets_url  = "https://secretsmanager.${local.region}.${local.domain}"
      storage_url  = "https://s3.${local.region}.${local.domain}"
      secrets      = local.readable_secrets
    }
  }
}

locals {
  name = module.boot.name
  tags = merge({ Name = local.name }, var.tags)

  # From an ARN, since a data source is unknown in every plan that defers it.
  partition = split(":", local.secret_ids["master-key"])[1]
  region    = split(":", local.secret_ids["master-key"])[3]
  domain    = local.partition == "aws-cn" ? "amazonaws.com.cn" : "amazonaws.com"

  # cloud-init reads a part of this type again, and runs it, at every boot. The boundary
  # cannot be in the script, where users' text never starts a line.
  user_data = join("\n", [
    "MIME-Version: 1.0",
    "Content-Type: multipart/mixed; boundary=ingle",
    "",
    "--ingle",
    "Content-Type: text/x-shellscript-per-boot",
    "Content-Disposition: attachment; filename=ingle",
    "",
    module.boot.script,
    "--ingle--",
    "",
  ])
}

data "aws_ec2_instance_type" "host" {
  instance_type = var.instance_type

  lifecycle {
    postcondition {
      condition     = self.bare_metal && contains(self.supported_architectures, "x86_64")
      error_message = "Give instance_type an x86_64 metal type, such as m7i.metal-24xl."
    }
  }
}

data "aws_ssm_parameter" "ubuntu" {
  count = var.image == null ? 1 : 0
  name  = "/aws/service/canonical/ubuntu/server/24.04/stable/current/amd64/hvm/ebs-gp3/ami-id"
}

resource "aws_instance" "host" {
  ami                         = var.image == null ? data.aws_ssm_parameter.ubuntu[0].insecure_value : var.image
  instance_type               = local.applied.instance_type
  iam_instance_profile        = aws_iam_instance_profile.host.name
  user_data                   = local.applied.user_data
  user_data_replace_on_change = false
  tags                        = local.tags

  primary_network_interface {
    network_interface_id = aws_network_interface.host.id
  }

  metadata_options {
    http_endpoint               = "enabled"
    http_tokens                 = "required"
    http_put_response_hop_limit = 1
  }

  root_block_device {
    volume_type = "gp3"
    volume_size = 32
    encrypted   = true
    kms_key_id  = var.disk_key_id
    tags        = local.tags
  }

  # Metal is slow to start and to stop.
  timeouts {
    create = "40m"
    update = "60m"
    delete = "60m"
  }

  lifecycle {
    ignore_changes = [ami]

    precondition {
      condition     = length(local.user_data) <= 16384
      error_message = "The user data is ${length(local.user_data)} bytes, and AWS allows 16384. Shorten settings or the URLs."
    }
  }

  depends_on = [data.aws_ec2_instance_type.host, aws_iam_role_policy.host]
}

resource "aws_ebs_volume" "data" {
  # Not the instance's or the subnet's zone, which a plan may not know.
  availability_zone = var.zone
  type              = "gp3"
  size              = var.data_gib
  # A pause writes a sandbox's memory, and gp3 gives only 125 MiB/s unless asked.
  throughput = 750
  encrypted  = true
  kms_key_id = var.disk_key_id
  tags       = local.tags
  # prevent_destroy goes with the module's block, and this does not.
  final_snapshot = true

  lifecycle {
    prevent_destroy = true
  }

  # A volume in the wrong zone could not be replaced.
  depends_on = [data.aws_subnet.host]
}

resource "aws_volume_attachment" "data" {
  device_name = "/dev/sdf"
  instance_id = aws_instance.host.id
  volume_id   = aws_ebs_volume.data.id
  # The shutdown pauses the sandboxes and unmounts the volume.
  stop_instance_before_detaching = true
}
