variable "name" {
  description = "The sandbox's name."
  type        = string
}

variable "owner" {
  description = "Whose workspace it is. It becomes the label `owner`."
  type        = string
}

variable "template" {
  description = "The name or ID of a template. It needs git if there is a repository."
  type        = string
  default     = "base"
}

variable "template_version" {
  description = "Moves the workspace to this version of the template. Null leaves it where it is."
  type        = number
  default     = null
}

variable "repository" {
  description = "A GitHub repository to clone, as OWNER/NAME. A private one needs GITHUB_TOKEN in `secrets`."
  type        = string
  default     = null

  validation {
    condition     = var.repository == null || can(regex("^[\\w.-]+/[\\w.-]+$", var.repository))
    error_message = "Give the repository as OWNER/NAME, such as acme/app."
  }
}

variable "egress_policies" {
  description = "The IDs of the policies that say what it may reach."
  type        = set(string)
  default     = []
}

variable "secrets" {
  description = "Maps an environment variable to the ID of a secret."
  type        = map(string)
  default     = {}
}

variable "setup_script" {
  description = "Shell commands to run once, in the checkout."
  type        = string
  default     = ""
}

variable "setup_version" {
  description = "A change runs the setup script again."
  type        = number
  default     = 1
}

variable "idle_minutes" {
  description = "How long it may be idle before it is paused."
  type        = number
  default     = 30
}

variable "deletion_protection" {
  description = "Makes a plan fail that would destroy or replace the workspace."
  type        = bool
  default     = false
}
