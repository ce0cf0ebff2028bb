mock_provider "aws" {
  mock_data "aws_subnet" {
    defaults = { availability_zone = "eu-west-1a", vpc_id = "vpc-1", map_public_ip_on_launch = false }
  }

  mock_data "aws_ec2_instance_type" {
    defaults = { bare_metal = true, supported_architectures = ["x86_64"] }
  }

  mock_data "aws_ssm_parameter" {
    defaults = { insecure_value = "ami-1" }
  }

  mock_resource "aws_ebs_volume" {
    defaults = { id = "vol-0abc" }
  }

  mock_resource "aws_s3_bucket" {
    defaults = { bucket = "ingle-1", arn = "arn:aws:s3:::ingle-1" }
  }

  mock_resource "aws_db_instance" {
    defaults = { endpoint = "db.test:5432" }
  }
}

override_resource {
  target = aws_secretsmanager_secret.published["api-key"]
  values = { arn = "arn:aws:secretsmanager:eu-west-1:111111111111:secret:ingle/api-key" }
}

override_resource {
  target = aws_secretsmanager_secret.published["ca"]
  values = { arn = "arn:aws:secretsmanager:eu-west-1:111111111111:secret:ingle/ca" }
}

override_resource {
  target = aws_secretsmanager_secret.master_key
  values = { arn = "arn:aws:secretsmanager:eu-west-1:111111111111:secret:ingle/master-key" }
}

override_resource {
  target = aws_secretsmanager_secret.database_url
  values = { arn = "arn:aws:secretsmanager:eu-west-1:111111111111:secret:ingle/database-url" }
}

variables {
  instance_type       = "m7i.metal-24xl"
  network_id          = "vpc-1"
  database_subnet_ids = ["subnet-1", "subnet-2"]
  database_password   = "hush-hush-hush-hush-hush"
  allowed_cidrs       = ["10.1.0.0/16"]
  package_url         = "s3://releases/1.deb"
  package_sha256      = "aaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaa"
  settings            = { max-connections = 7 }
  hosts = {
    a = { zone = "eu-west-1a", subnet_id = "subnet-1", tls_names = ["a.test"] }
    b = { zone = "eu-west-1a", subnet_id = "subnet-1", tls_names = ["b.test"], labels = { pool = "batch" } }
  }
}

run "mistakes_are_refused" {
  command = plan

  variables {
    hosts               = {}
    database_subnet_ids = ["subnet-1"]
    database_password   = "hush@hush/hush?hush#hush"
    database_ca_url     = "http://mirror.test/ca.pem"
    settings            = { database-url = "postgres://" }
    extra_ports         = { 7071 = ["10.1.0.0/16"] }
  }

  expect_failures = [var.hosts, var.database_subnet_ids, var.database_password, var.database_ca_url, var.settings, var.extra_ports]
}

run "create" {
  assert {
    condition     = join(" ", output.endpoints) == "https://a.test:7070 https://b.test:7070" && length(output.outdated_hosts) == 0
    error_message = "The endpoints are not the hosts', or a new host is outdated."
  }

  assert {
    condition     = alltrue([for db in [aws_db_instance.fleet] : db.multi_az && db.deletion_protection && db.storage_encrypted && !db.publicly_accessible])
    error_message = "The database is not redundant, protected, encrypted and private."
  }

  assert {
    condition     = aws_db_instance.fleet.password == null && aws_db_instance.fleet.password_wo == null && aws_secretsmanager_secret_version.database_url.secret_string == null
    error_message = "The password is in the state."
  }

  assert {
    condition     = aws_db_instance.fleet.parameter_group_name == aws_db_parameter_group.fleet.name && [for p in aws_db_parameter_group.fleet.parameter : "${p.name}=${p.value}"] == ["rds.force_ssl=1"]
    error_message = "The database answers without TLS."
  }

  assert {
    condition = aws_db_instance.fleet.vpc_security_group_ids == toset([aws_security_group.database.id]) && alltrue([for rule in [one(aws_security_group.database.ingress)] :
      rule.from_port == 5432 && rule.to_port == 5432 && rule.security_groups == toset([aws_security_group.hosts.id]) && try(length(rule.cidr_blocks), 0) == 0
    ])
    error_message = "More than the hosts reach the database."
  }

  assert {
    condition = alltrue(concat(
      [for rule in [one(aws_security_group.hosts.ingress)] : rule.self && rule.from_port == 7071 && rule.to_port == 7071 && try(length(rule.cidr_blocks), 0) == 0],
      [for host in module.host : contains(host.fleet.security_groups, aws_security_group.hosts.id)],
    ))
    error_message = "The fleet's port is not open between the hosts alone."
  }

  assert {
    condition     = alltrue([for b in [aws_s3_bucket_public_access_block.fleet] : b.block_public_acls && b.block_public_policy && b.ignore_public_acls && b.restrict_public_buckets])
    error_message = "The bucket could be made public."
  }

  assert {
    condition = { for s in jsondecode(module.host["b"].fleet.policy).Statement : join(" ", s.Action) => join(" ", [for arn in s.Resource : regex("[^:]+$", arn)]) if s.Resource != ["*"] } == {
      "secretsmanager:DescribeSecret secretsmanager:GetSecretValue" = "ingle/api-key ingle/ca ingle/database-url ingle/master-key"
      "secretsmanager:PutSecretValue"                               = "ingle/api-key ingle/ca"
      "s3:GetObject"                                                = "releases/1.deb"
      "s3:ListBucket"                                               = "ingle-1"
      "s3:DeleteObject s3:GetObject s3:PutObject"                   = "ingle-1/*"
    }
    error_message = "The role reaches other secrets or objects."
  }

  assert {
    condition     = strcontains(module.host["a"].fleet.user_data, "FLEET='\\''first") && length(jsondecode(module.host["a"].fleet.policy).Statement[1].Resource) == 3
    error_message = "No host would make the master key."
  }

  assert {
    condition     = alltrue([for host in module.host : !strcontains(host.fleet.user_data, "hush") && length(host.fleet.user_data) < 16384 - 1024])
    error_message = "The user data has the password, or leaves users under 1 KiB for settings."
  }
}

run "an_upgrade_reaches_only_the_host_whose_revision_changes" {
  variables {
    package_url = "s3://releases/2.deb"
    hosts = {
      a = { zone = "eu-west-1a", subnet_id = "subnet-1", tls_names = ["a.test"], revision = 2 }
      b = { zone = "eu-west-1a", subnet_id = "subnet-1", tls_names = ["b.test"], labels = { pool = "batch" } }
    }
  }

  assert {
    condition = alltrue([for name, package in { a = "releases/2.deb", b = "releases/1.deb" } :
      strcontains(module.host[name].fleet.user_data, package) && strcontains(module.host[name].fleet.policy, package)
    ])
    error_message = "Both hosts would stop, or neither, or one could not fetch its package."
  }

  assert {
    condition     = output.outdated_hosts == ["b"] && output.hosts == run.create.hosts
    error_message = "The wrong hosts are outdated, or one was replaced."
  }
}

run "a_new_image_reaches_only_the_host_that_is_replaced" {
  plan_options {
    replace = [module.host["a"].aws_instance.host]
  }

  variables {
    image = "ami-2"
  }

  assert {
    condition     = output.hosts.b == run.create.hosts.b && output.hosts.a.instance_id != run.create.hosts.a.instance_id && output.hosts.a.data_volume_id == run.create.hosts.a.data_volume_id
    error_message = "The other host changed, or this one lost its volume."
  }
}

# This run has to fail, which the Go test checks: expect_failures does not cover prevent_destroy.
run "destroy" {
  command = plan

  plan_options {
    replace = [aws_db_instance.fleet, aws_s3_bucket.fleet, aws_secretsmanager_secret.master_key]
  }
}
