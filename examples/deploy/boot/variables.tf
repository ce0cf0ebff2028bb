# The cloud modules pass their common variables here, where they are checked once.

variable "name" {
  type = string

  validation {
    condition     = can(regex("^[a-z][a-z0-9-]{0,22}[a-z0-9]$", var.name))
    error_message = "Give name as 2 to 24 lower-case letters, digits and inner hyphens, starting with a letter."
  }
}

variable "allowed_cidrs" {
  type = set(string)

  # GCP reads an empty list of sources as everywhere.
  validation {
    condition     = length(var.allowed_cidrs) > 0 && alltrue([for cidr in var.allowed_cidrs : can(cidrnetmask(cidr)) && try(cidrsubnet(cidr, 0, 0), "") == cidr])
    error_message = "Give allowed_cidrs at least one IPv4 range, each by its first address, such as 10.0.0.0/16."
  }
}

variable "extra_ports" {
  type = map(set(string))

  validation {
    condition     = alltrue([for port in keys(var.extra_ports) : can(regex("^[1-9][0-9]*$", port)) && try(tonumber(port) < 65536, false) && !contains(["22", "7070"], port)])
    error_message = "Each key of extra_ports is one TCP port. 22 stays closed, and allowed_cidrs opens 7070."
  }

  validation {
    condition = alltrue([for cidrs in var.extra_ports :
      length(cidrs) > 0 && alltrue([for cidr in cidrs : can(cidrnetmask(cidr)) && try(cidrsubnet(cidr, 0, 0), "") == cidr])
    ])
    error_message = "Give each port of extra_ports at least one IPv4 range, each by its first address, such as 10.0.0.0/16."
  }
}

variable "package_url" {
  type = string

  validation {
    condition     = can(regex(local.url, var.package_url))
    error_message = "Give package_url as ${local.url_help}"
  }
}

variable "package_sha256" {
  type = string

  validation {
    condition     = can(regex("^[0-9a-fA-F]{64}$", var.package_sha256))
    error_message = "Give package_sha256 as the 64 hexadecimal digits that sha256sum prints for the .deb."
  }
}

variable "firecracker_url" {
  type = string

  validation {
    condition     = var.firecracker_url == null || can(regex(local.url, var.firecracker_url))
    error_message = "Give firecracker_url as ${local.url_help}"
  }
}

variable "tls_names" {
  type = list(string)

  validation {
    condition     = alltrue([for name in var.tls_names : can(regex("^[A-Za-z0-9-]+(\\.[A-Za-z0-9-]+)*$", name))])
    error_message = "Give each of tls_names as a host name or an IPv4 address, with no scheme, port or wildcard."
  }
}

variable "tls_secret" {
  type = object({ id = string })

  validation {
    condition     = var.tls_secret == null || length(var.tls_names) > 0
    error_message = "With tls_secret, give tls_names a name that the certificate has. The endpoint uses it."
  }
}

variable "settings" {
  type = any

  validation {
    condition     = can(keys(var.settings))
    error_message = "Give settings as a map from the names of ingle serve's flags to their values."
  }

  validation {
    condition     = length(setintersection(try(keys(var.settings), []), local.fixed_settings)) == 0
    error_message = "Leave these out of settings, since the module sets them: ${join(", ", local.fixed_settings)}."
  }
}

variable "environment" {
  description = "More variables for bootstrap.sh."
  type        = map(string)
  default     = {}
}

variable "data_device" {
  description = "A path of the data volume that is the same at every boot."
  type        = string
}

variable "cloud" {
  description = "The scheme of the cloud's object URLs, the text of /etc/ingle/cloud, and what that reads from cloud.json."
  type        = object({ scheme = string, program = string, config = any })
}
