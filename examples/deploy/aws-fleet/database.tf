resource "aws_db_instance" "fleet" {
  identifier     = var.name
  engine         = "postgres"
  engine_version = "17"
  instance_class = var.database_instance_class
  multi_az       = true
  tags           = local.tags

  db_name             = "ingle"
  username            = "ingle"
  password_wo         = var.database_password
  password_wo_version = var.database_password_version

  storage_type          = "gp3"
  allocated_storage     = 50
  max_allocated_storage = 1000
  storage_encrypted     = true
  kms_key_id            = var.disk_key_id

  publicly_accessible    = false
  db_subnet_group_name   = aws_db_subnet_group.fleet.name
  vpc_security_group_ids = [aws_security_group.database.id]
  parameter_group_name   = aws_db_parameter_group.fleet.name

  backup_retention_period   = 14
  copy_tags_to_snapshot     = true
  final_snapshot_identifier = "${var.name}-final"
  # prevent_destroy goes with the module's block, and this does not.
  deletion_protection = true

  lifecycle {
    prevent_destroy = true
  }
}

resource "aws_db_subnet_group" "fleet" {
  name_prefix = "${var.name}-"
  subnet_ids  = var.database_subnet_ids
  tags        = local.tags
}

resource "aws_db_parameter_group" "fleet" {
  name_prefix = "${var.name}-"
  family      = "postgres17"
  tags        = local.tags

  parameter {
    name         = "rds.force_ssl"
    value        = "1"
    apply_method = "pending-reboot"
  }

  lifecycle {
    create_before_destroy = true
  }
}

resource "aws_security_group" "database" {
  name_prefix = "${var.name}-database-"
  description = "The database of an Ingle fleet"
  vpc_id      = var.network_id
  tags        = local.tags

  ingress {
    protocol        = "tcp"
    from_port       = 5432
    to_port         = 5432
    security_groups = [aws_security_group.hosts.id]
  }
}
