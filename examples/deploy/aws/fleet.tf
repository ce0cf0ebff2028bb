# What differs for a host that ../aws-fleet makes.

variable "fleet" {
  description = "Set by the module aws-fleet. Leave it out."
  type = object({
    # The first host makes the master key.
    first             = bool
    revision          = number
    secret_ids        = map(string)
    security_group_id = string
    bucket_arn        = string
    database_ca_url   = string
  })
  default = null
}

# Each of these stops the instance when it changes. They are held back until the host's
# revision changes, so that one apply does not stop every host of a fleet.
resource "terraform_data" "applied" {
  count            = var.fleet == null ? 0 : 1
  input            = local.wanted
  triggers_replace = var.fleet.revision

  lifecycle {
    ignore_changes = [input]
  }
}

locals {
  wanted  = { user_data = local.user_data, instance_type = var.instance_type, objects = values(module.boot.objects) }
  applied = concat(terraform_data.applied[*].input, [local.wanted])[0]

  fleet_environment = var.fleet == null ? {} : {
    FLEET           = var.fleet.first ? "first" : "member"
    DATABASE_CA_URL = var.fleet.database_ca_url
    AWS_REGION      = local.region
  }
}

output "fleet" {
  description = "For the module aws-fleet: what the instance has, and whether a change is held back."
  value = var.fleet == null ? null : {
    outdated        = local.applied.user_data != local.user_data || local.applied.instance_type != var.instance_type
    user_data       = aws_instance.host.user_data
    policy          = aws_iam_role_policy.host.policy
    security_groups = aws_network_interface.host.security_groups
  }
}
