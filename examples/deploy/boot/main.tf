# Renders the script that a host runs at every boot. It has no resources.

terraform {
  required_version = ">= 1.11"
}

locals {
  port           = 7070
  fixed_settings = ["config", "data-dir", "listen", "master-key-file", "tls-cert-file", "tls-key-file", "tls-name", "vmm"]

  # An object's name goes into an access policy, where other characters can be wildcards or end a string.
  url      = "^(?:https?://[!#-\\[\\]-~]+|${var.cloud.scheme}://[a-z0-9._-]+/[\\w.+~=/-]+)$"
  url_help = "an http(s) URL without spaces, double quotes or backslashes, or as ${var.cloud.scheme}://BUCKET/OBJECT in letters, digits and _.+~=/-."

  environment = merge(var.environment, {
    DATA_DEVICE     = var.data_device
    PACKAGE_URL     = var.package_url
    PACKAGE_SHA256  = var.package_sha256
    FIRECRACKER_URL = var.firecracker_url == null ? "" : var.firecracker_url
    TLS_NAMES       = join(" ", var.tls_names)
    TLS_FROM_SECRET = tostring(var.tls_secret != null)
  })

  # Comments and blank lines stay behind: AWS allows 16 KiB, and restarts a host whose user data changes.
  programs = { for name, text in {
    "bootstrap.sh" = file("${path.module}/../bootstrap.sh")
    "cloud"        = var.cloud.program
    "cloudlib.py"  = file("${path.module}/cloudlib.py")
  } : name => replace(replace(text, "\r\n", "\n"), "/(?m)^[ \\t]*(# .*)?\\n/", "") }

  files = merge(local.programs, {
    "bootstrap.env" = join("", [for name, value in local.environment : "${name}='${replace(value, "'", "'\\''")}'\n"])
    "cloud.json"    = jsonencode(var.cloud.config)
  }, { for name in ["extra.yaml"] : name => yamlencode(var.settings) if length(var.settings) > 0 })

  # Commands that print each file. cloud-init garbles a script that is not ASCII.
  printers = { for name, text in local.files : name => (
    can(regex("[^\\t\\n -~]", text)) ? "echo ${base64encode(text)} | base64 -d" : "printf %s '${replace(text, "'", "'\\''")}'"
  ) }
}
