# Only the host gives these secrets values, so none is in the state.

resource "aws_secretsmanager_secret" "published" {
  for_each = toset(var.fleet == null ? ["api-key", "ca"] : [])
  name     = "${local.name}/${each.key}"
  tags     = local.tags
  # Every boot publishes them again.
  recovery_window_in_days = 0
}

resource "aws_secretsmanager_secret" "master_key" {
  count                   = var.fleet == null ? 1 : 0
  name                    = "${local.name}/master-key"
  tags                    = local.tags
  recovery_window_in_days = 30

  lifecycle {
    prevent_destroy = true
  }
}

locals {
  secret_ids = var.fleet != null ? var.fleet.secret_ids : merge(
    { for name, secret in aws_secretsmanager_secret.published : name => secret.arn },
    { master-key = aws_secretsmanager_secret.master_key[0].arn },
  )
  readable_secrets = merge(local.secret_ids, var.tls_secret == null ? {} : { tls = var.tls_secret.id })
  writable_secrets = ["api-key", "ca", try(var.fleet.first, true) ? "master-key" : ""]

  permissions = [
    { Action = ["secretsmanager:DescribeSecret", "secretsmanager:GetSecretValue"], Resource = values(local.readable_secrets) },
    { Action = ["secretsmanager:PutSecretValue"], Resource = [for name in compact(local.writable_secrets) : local.secret_ids[name]] },
    { Action = ["s3:GetObject"], Resource = [for object in local.applied.objects : "arn:${local.partition}:s3:::${object.bucket}/${object.name}"] },
    { Action = ["s3:ListBucket"], Resource = var.fleet[*].bucket_arn },
    { Action = ["s3:DeleteObject", "s3:GetObject", "s3:PutObject"], Resource = formatlist("%s/*", var.fleet[*].bucket_arn) },
    # Session Manager. AWS's managed policy for it would also let the host read every parameter.
    {
      Action = [
        "ssm:UpdateInstanceInformation",
        "ssmmessages:CreateControlChannel", "ssmmessages:CreateDataChannel",
        "ssmmessages:OpenControlChannel", "ssmmessages:OpenDataChannel",
      ]
      Resource = ["*"]
    },
  ]
}

resource "aws_iam_role" "host" {
  name_prefix = "${local.name}-"
  tags        = local.tags
  assume_role_policy = jsonencode({
    Version   = "2012-10-17"
    Statement = [{ Effect = "Allow", Action = "sts:AssumeRole", Principal = { Service = "ec2.amazonaws.com" } }]
  })
}

resource "aws_iam_role_policy" "host" {
  name = "host"
  role = aws_iam_role.host.name
  policy = jsonencode({
    Version   = "2012-10-17"
    Statement = [for permission in local.permissions : merge(permission, { Effect = "Allow" }) if length(permission.Resource) > 0]
  })

  lifecycle {
    precondition {
      condition     = var.tls_secret == null || can(regex("^arn:[a-z-]+:secretsmanager:${local.region}:[0-9]{12}:secret:[\\w/+=.@-]+$", var.tls_secret.id))
      error_message = "Give tls_secret.id as the ARN of a secret in the host's region."
    }
  }
}

resource "aws_iam_instance_profile" "host" {
  name_prefix = "${local.name}-"
  role        = aws_iam_role.host.name
  tags        = local.tags
}
