# Hosts give the first three their values, and the last is write-only, so none is in the state.

resource "aws_secretsmanager_secret" "published" {
  for_each                = toset(["api-key", "ca"])
  name                    = "${var.name}/${each.key}"
  tags                    = local.tags
  recovery_window_in_days = 0
}

resource "aws_secretsmanager_secret" "master_key" {
  name                    = "${var.name}/master-key"
  tags                    = local.tags
  recovery_window_in_days = 30

  lifecycle {
    prevent_destroy = true
  }
}

resource "aws_secretsmanager_secret" "database_url" {
  name                    = "${var.name}/database-url"
  tags                    = local.tags
  recovery_window_in_days = 0
}

resource "aws_secretsmanager_secret_version" "database_url" {
  secret_id                = aws_secretsmanager_secret.database_url.arn
  secret_string_wo         = "postgres://ingle:${var.database_password}@${local.database}"
  secret_string_wo_version = var.database_password_version
}

locals {
  database = "${aws_db_instance.fleet.endpoint}/ingle?sslmode=verify-full&sslrootcert=/etc/ingle/database-ca.pem"

  secret_ids = merge({ for name, secret in aws_secretsmanager_secret.published : name => secret.arn }, {
    master-key = aws_secretsmanager_secret.master_key.arn
    # Through the version, so that hosts are made once there is a database.
    database-url = aws_secretsmanager_secret_version.database_url.secret_id
  })
}
