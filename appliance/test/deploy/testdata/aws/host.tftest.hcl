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
  target = aws_secretsmanager_secret.master_key[0]
  values = { arn = "arn:aws:secretsmanager:eu-west-1:111111111111:secret:ingle/master-key" }
}

variables {
  instance_type   = "m7i.metal-24xl"
  zone            = "eu-west-1a"
  network_id      = "vpc-1"
  subnet_id       = "subnet-1"
  tls_secret      = { id = "arn:aws:secretsmanager:eu-west-1:111111111111:secret:yours/tls" }
  allowed_cidrs   = ["10.1.0.0/16"]
  extra_ports     = { 9090 = ["10.2.0.0/24"] }
  package_url     = "s3://releases/ingle/ingle_1+a_amd64.deb"
  package_sha256  = "aaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaa"
  firecracker_url = "https://mirror.test/it's?$(false)&`false`;#"
  tls_names       = ["ingle.test", "other.test"]
  settings        = { debian-mirror = "it's \"é\": $HOME #\nEND\n--ingle--\n", max-connections = 7 }
}

run "a_virtual_type_and_a_public_subnet_are_refused" {
  command = plan

  override_data {
    target = data.aws_ec2_instance_type.host
    values = { bare_metal = false, supported_architectures = ["x86_64"] }
  }

  override_data {
    target = data.aws_subnet.host
    values = { availability_zone = "eu-west-1a", vpc_id = "vpc-1", map_public_ip_on_launch = true }
  }

  expect_failures = [data.aws_ec2_instance_type.host, data.aws_subnet.host]
}

run "create" {
  assert {
    condition     = output.endpoint == "https://ingle.test:7070"
    error_message = "The endpoint is not the certificate's name."
  }

  assert {
    condition = { for rule in aws_security_group.host.ingress : "${rule.protocol} ${rule.from_port}-${rule.to_port}" => join(" ", rule.cidr_blocks) } == {
      "tcp 7070-7070" = "10.1.0.0/16"
      "tcp 9090-9090" = "10.2.0.0/24"
    }
    error_message = "Other ports or ranges are open."
  }

  assert {
    condition     = aws_network_interface.host.security_groups == toset([aws_security_group.host.id]) && one(aws_instance.host.primary_network_interface).network_interface_id == aws_network_interface.host.id
    error_message = "The instance is not behind the security group."
  }

  assert {
    condition     = aws_instance.host.metadata_options[0].http_tokens == "required" && aws_instance.host.metadata_options[0].http_put_response_hop_limit == 1
    error_message = "The metadata service answers without a token, or beyond the host."
  }

  assert {
    condition     = aws_ebs_volume.data.encrypted && aws_instance.host.root_block_device[0].encrypted
    error_message = "A disk is not encrypted."
  }

  assert {
    condition     = aws_volume_attachment.data.stop_instance_before_detaching && aws_ebs_volume.data.final_snapshot && !aws_instance.host.user_data_replace_on_change
    error_message = "Work could be lost."
  }

  assert {
    condition = { for s in jsondecode(aws_iam_role_policy.host.policy).Statement : join(" ", s.Action) => join(" ", [for arn in s.Resource : regex("[^:]+$", arn)]) if s.Resource != ["*"] } == {
      "secretsmanager:DescribeSecret secretsmanager:GetSecretValue" = "ingle/api-key ingle/ca ingle/master-key yours/tls"
      "secretsmanager:PutSecretValue"                               = "ingle/api-key ingle/ca ingle/master-key"
      "s3:GetObject"                                                = "releases/ingle/ingle_1+a_amd64.deb"
    }
    error_message = "The role reaches other secrets or objects."
  }

  assert {
    condition = alltrue(flatten([for s in jsondecode(aws_iam_role_policy.host.policy).Statement :
      [for action in s.Action : can(regex("^(ssm:UpdateInstanceInformation|ssmmessages:\\w+Channel)$", action))] if s.Resource == ["*"]
    ]))
    error_message = "The role has more than Session Manager needs."
  }

  assert {
    condition     = length(aws_instance.host.user_data) < 16384 - 1024
    error_message = "The user data leaves users under 1 KiB for settings."
  }
}

run "an_upgrade_and_a_new_image_keep_the_instance" {
  variables {
    image          = "ami-2"
    package_sha256 = "bbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbb"
  }

  assert {
    condition     = aws_instance.host.ami != var.image && output.instance_id == run.create.instance_id
    error_message = "The new image would replace the instance."
  }

  assert {
    condition     = strcontains(aws_instance.host.user_data, var.package_sha256)
    error_message = "The host would not see the new package."
  }
}

run "a_replacement_keeps_the_data_and_the_address" {
  plan_options {
    replace = [aws_instance.host]
  }

  variables {
    image = "ami-2"
  }

  assert {
    condition     = aws_instance.host.ami == var.image
    error_message = "The new instance has the old image."
  }

  assert {
    condition     = output.data_volume_id == run.create.data_volume_id && output.private_ip == run.create.private_ip && output.secret_ids == run.create.secret_ids
    error_message = "The volume, the address or the secrets changed."
  }
}

run "a_subnet_in_another_zone_is_refused" {
  command = plan

  variables {
    zone = "eu-west-1b"
  }

  expect_failures = [data.aws_subnet.host]
}

run "too_much_user_data_is_refused" {
  command = plan

  variables {
    settings = { debian-mirror = format("%4096s", "x") }
  }

  expect_failures = [aws_instance.host]
}

# This run has to fail, which the Go test checks: expect_failures does not cover prevent_destroy.
run "destroy" {
  command = plan

  plan_options {
    replace = [aws_ebs_volume.data, aws_secretsmanager_secret.master_key[0]]
  }
}
