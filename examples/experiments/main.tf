terraform {
  required_version = ">= 1.11"

  required_providers {
    ingle = { source = "terraform.local/ingle/ingle" }
  }
}

provider "ingle" {} # reads INGLE_ENDPOINT and INGLE_API_KEY

variable "rates" {
  description = "The learning rate of each experiment, by name."
  type        = map(number)
  default     = { slow = 0.001, medium = 0.01, fast = 0.1 }
}

variable "template" {
  type    = string
  default = "code-interpreter"
}

# The costly part, done once.
resource "ingle_sandbox" "base" {
  name          = "experiment-base"
  template      = var.template
  files         = { "/workspace" = { source = "${path.module}/code" } }
  setup_script  = "python3 prepare.py"
  desired_state = "paused"
}

resource "ingle_snapshot" "prepared" {
  name    = "experiment-prepared"
  sandbox = ingle_sandbox.base.id
}

resource "ingle_sandbox" "experiment" {
  for_each = var.rates

  name          = "experiment-${each.key}"
  from_snapshot = ingle_snapshot.prepared.id
  env           = { RATE = each.value }
  setup_script  = "python3 train.py >result"
  desired_state = "paused"
}

output "experiments" {
  value = [for experiment in ingle_sandbox.experiment : experiment.name]
}
