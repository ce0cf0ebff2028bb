variable "name" {
  description = "Names the fleet and all that belongs to it. It cannot be changed."
  type        = string
  default     = "ingle"
}

variable "hosts" {
  description = "The hosts, by name. A change that stops an instance reaches a host only when its revision changes."
  type = map(object({
    zone          = string
    subnet_id     = string
    revision      = optional(number, 1)
    labels        = optional(map(string), {})
    instance_type = optional(string)
    private_ip    = optional(string)
    tls_names     = optional(list(string), [])
  }))

  validation {
    condition     = length(var.hosts) > 0 && alltrue([for host in keys(var.hosts) : can(regex("^[a-z][a-z0-9-]{0,22}[a-z0-9]$", "${var.name}-${host}"))])
    error_message = "Give at least one host. Joined by a hyphen, name and a host's name are at most 24 lower-case letters, digits and inner hyphens."
  }

  validation {
    condition = alltrue([for part in flatten([for host in var.hosts : [keys(host.labels), values(host.labels)]]) :
      can(regex("^[A-Za-z0-9]([A-Za-z0-9._/-]{0,61}[A-Za-z0-9])?$", part))
    ])
    error_message = "Give each label's name and value as 1 to 63 letters, digits and . _ / -, with a letter or digit at each end."
  }
}

variable "instance_type" {
  description = "An x86_64 metal type, for the hosts that name none. Memory moves only between hosts with one model of CPU."
  type        = string
}

variable "database_subnet_ids" {
  description = "Private subnets of the VPC in at least two zones."
  type        = list(string)

  validation {
    condition     = length(var.database_subnet_ids) >= 2
    error_message = "Give database_subnet_ids subnets in at least two zones, for the database and its standby."
  }
}

variable "database_password" {
  description = "The database's password. It is used only when the database is made, or database_password_version changes."
  type        = string
  ephemeral   = true
  sensitive   = true

  validation {
    condition     = can(regex("^[A-Za-z0-9_-]{20,128}$", var.database_password))
    error_message = "Give database_password as 20 to 128 letters, digits, hyphens and underscores."
  }
}

variable "database_password_version" {
  description = "Change it to set database_password anew."
  type        = number
  default     = 1
}

variable "database_instance_class" {
  description = "The RDS instance's class."
  type        = string
  default     = "db.m7g.large"
}

variable "database_ca_url" {
  description = "The https URL of RDS's CA certificates. Null takes AWS's for the region, which is not there for China or GovCloud."
  type        = string
  default     = null

  validation {
    condition     = var.database_ca_url == null || can(regex("^https://[!#-\\[\\]-~]+$", var.database_ca_url))
    error_message = "Give database_ca_url as an https URL without spaces, double quotes or backslashes."
  }
}

# The rest go to each host. ../aws describes them.

variable "settings" {
  type    = any
  default = {}

  validation {
    condition     = !anytrue([for key in try(keys(var.settings), []) : can(regex("^(database-url.*|bucket|bucket-endpoint|host-name|host-label|fleet-.*)$", key))])
    error_message = "Leave the database, the bucket, the fleet's addresses and hosts' names and labels out of settings, since the module sets them."
  }
}

variable "extra_ports" {
  type    = map(set(string))
  default = {}

  validation {
    condition     = !contains(keys(var.extra_ports), tostring(local.fleet_port))
    error_message = "Leave ${local.fleet_port} out of extra_ports. It is open only between the hosts."
  }
}

variable "network_id" {
  type = string
}

variable "allowed_cidrs" {
  type = set(string)
}

variable "package_url" {
  type = string
}

variable "package_sha256" {
  type = string
}

variable "firecracker_url" {
  type    = string
  default = null
}

variable "tls_names" {
  type    = list(string)
  default = []
}

variable "tls_secret" {
  type    = object({ id = string })
  default = null
}

variable "data_gib" {
  type    = number
  default = 512
}

variable "disk_key_id" {
  type    = string
  default = null
}

variable "image" {
  type    = string
  default = null
}

variable "tags" {
  type    = map(string)
  default = {}
}
