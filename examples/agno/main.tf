terraform {
  required_version = ">= 1.11"

  required_providers {
    ingle = { source = "terraform.local/ingle/ingle" }
  }
}

provider "ingle" {} # reads INGLE_ENDPOINT and INGLE_API_KEY

variable "index_url" {
  description = "The package index that pip uses."
  type        = string
  default     = "https://pypi.org/simple"
}

# Agno's sandboxes have no rules of their own, so these are all that they reach.
resource "ingle_default_egress_policy" "team" {
  allow = [
    { url = var.index_url, methods = ["GET", "HEAD"] },
    { host = "files.pythonhosted.org" },
  ]
}

# Building it here spares the agent's first call a wait that is too long for it.
resource "ingle_template" "agno" {
  name          = "agno"
  from_template = "code-interpreter"
  steps         = [{ env = { PIP_INDEX_URL = var.index_url } }]
}
