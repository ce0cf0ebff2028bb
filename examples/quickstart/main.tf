# `make demo` applies this. To change it and apply it yourself:
#
#   . .demo/env && terraform -chdir=examples/quickstart apply

terraform {
  required_version = ">= 1.11"

  required_providers {
    ingle = { source = "terraform.local/ingle/ingle" }
  }
}

provider "ingle" {} # reads INGLE_ENDPOINT and INGLE_API_KEY

variable "api_token" {
  description = "The token of api.example.com. It reaches neither the state nor the sandbox."
  type        = string
  ephemeral   = true
  sensitive   = true
}

resource "ingle_template" "python" {
  name          = "quickstart-python"
  from_template = "code-interpreter"
  steps         = [{ workdir = "/workspace" }, { run = "git init -q ." }]
}

resource "ingle_secret" "api" {
  name             = "example-api"
  hosts            = ["api.example.com"]
  auth             = { type = "bearer" }
  value_wo         = var.api_token
  value_wo_version = 1
}

resource "ingle_egress_policy" "api" {
  name  = "example-api-read"
  allow = [{ host = "api.example.com", methods = ["GET"], path_prefixes = ["/v1"] }]
}

resource "ingle_sandbox" "agent" {
  name            = "quickstart"
  template        = ingle_template.python.id
  egress_policies = [ingle_egress_policy.api.id]
  secrets         = { API_TOKEN = ingle_secret.api.id }
  env             = { TEAM = "payments" }
  metadata        = { owner = "platform" }
}

output "sandbox" {
  value = ingle_sandbox.agent.name
}
