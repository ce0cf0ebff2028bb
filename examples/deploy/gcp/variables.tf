# The variables that every cloud's module has. ../boot checks them.

variable "name" {
  description = "Names the host and all that belongs to it. It cannot be changed."
  type        = string
  default     = "ingle"
}

variable "allowed_cidrs" {
  description = "The IPv4 ranges that may reach the API."
  type        = set(string)
}

variable "extra_ports" {
  description = "Maps another TCP port, such as that of previews or metrics, to the ranges that may reach it."
  type        = map(set(string))
  default     = {}
}

variable "private_ip" {
  description = "The host's address. Null takes a free one of the subnet, and keeps it."
  type        = string
  default     = null
}

variable "package_url" {
  description = "Where the .deb is: an object in the cloud's storage, or an http(s) URL."
  type        = string
}

variable "package_sha256" {
  description = "The SHA-256 of the .deb."
  type        = string
}

variable "firecracker_url" {
  description = "A copy of Firecracker's release archive. Null downloads it from GitHub."
  type        = string
  default     = null
}

variable "tls_names" {
  description = "Names that lead to the host, for its certificate. The endpoint uses the first."
  type        = list(string)
  default     = []
}

variable "tls_secret" {
  description = "A secret of yours with a PEM chain and key, to serve in place of the appliance's own certificate."
  type        = object({ id = string })
  default     = null
}

variable "settings" {
  description = "Maps flags of ingle serve to their values. They are not secret."
  type        = any
  default     = {}
}

variable "data_gib" {
  description = "The data volume's size. It can only grow."
  type        = number
  default     = 512
}

variable "disk_key_id" {
  description = "Your key for both disks: a KMS key's ARN or ID, or a disk encryption set's ID. Null uses the cloud's."
  type        = string
  default     = null
}

variable "image" {
  description = "The image of the next new instance, Ubuntu 22.04+ or Debian 12+. Null takes the latest Ubuntu 24.04."
  type        = string
  default     = null
}

variable "tags" {
  description = "Tags or labels for all that takes them."
  type        = map(string)
  default     = {}
}
