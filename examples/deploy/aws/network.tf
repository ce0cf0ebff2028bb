variable "network_id" {
  description = "The VPC's ID."
  type        = string
}

variable "subnet_id" {
  description = "A private subnet of the VPC."
  type        = string
}

data "aws_subnet" "host" {
  id = var.subnet_id

  lifecycle {
    postcondition {
      condition     = self.availability_zone == var.zone && self.vpc_id == var.network_id
      error_message = "The subnet is in ${self.availability_zone} of ${self.vpc_id}. Give those as zone and network_id, or choose another subnet."
    }

    # A network interface inherits this from its subnet.
    postcondition {
      condition     = !self.map_public_ip_on_launch
      error_message = "The subnet gives its instances public addresses. Choose a private one."
    }
  }
}

# It is apart from the instance, so that the address outlives that.
resource "aws_network_interface" "host" {
  subnet_id       = var.subnet_id
  private_ips     = var.private_ip == null ? null : [var.private_ip]
  security_groups = concat([aws_security_group.host.id], var.fleet[*].security_group_id)
  tags            = local.tags

  depends_on = [data.aws_subnet.host]
}

resource "aws_security_group" "host" {
  name_prefix = "${local.name}-"
  description = "An Ingle host"
  vpc_id      = var.network_id
  tags        = local.tags

  dynamic "ingress" {
    for_each = module.boot.ingress

    content {
      protocol    = "tcp"
      from_port   = ingress.key
      to_port     = ingress.key
      cidr_blocks = ingress.value
    }
  }

  # The appliance's egress policies say what sandboxes reach.
  egress {
    protocol    = "-1"
    from_port   = 0
    to_port     = 0
    cidr_blocks = ["0.0.0.0/0"]
  }
}
