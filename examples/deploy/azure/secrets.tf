variable "key_vault_readers" {
  description = "Where else the vault answers: subnets with its service endpoint, and public IPv4 ranges."
  type        = object({ subnet_ids = optional(set(string), []), cidrs = optional(set(string), []) })
  default     = {}
}

variable "storage_account_id" {
  description = "The storage account of az://CONTAINER/BLOB URLs."
  type        = string
  default     = null
}

resource "azurerm_user_assigned_identity" "host" {
  name                = local.name
  resource_group_name = var.resource_group_name
  location            = var.location
  tags                = var.tags
}

# A secret here cannot exist without a value, so the host creates its own, in a vault that has no others.
resource "azurerm_key_vault" "host" {
  # A vault's name is global, and has at most 24 characters.
  name                       = "${substr(replace(local.name, "-", ""), 0, 15)}-${substr(sha256(lower(azurerm_user_assigned_identity.host.id)), 0, 8)}"
  resource_group_name        = var.resource_group_name
  location                   = var.location
  tenant_id                  = azurerm_user_assigned_identity.host.tenant_id
  sku_name                   = "standard"
  rbac_authorization_enabled = true
  purge_protection_enabled   = true
  tags                       = var.tags

  network_acls {
    default_action             = "Deny"
    bypass                     = "None"
    virtual_network_subnet_ids = setunion([var.subnet_id], var.key_vault_readers.subnet_ids)
    ip_rules                   = var.key_vault_readers.cidrs
  }

  lifecycle {
    prevent_destroy = true
    ignore_changes  = [name]
  }
}

locals {
  secret_ids = { for name in ["api-key", "ca", "master-key"] : name => "${azurerm_key_vault.host.id}/secrets/${name}" }
  secret_id  = "^/subscriptions/.+/vaults/([\\w-]+)/secrets/([\\w-]+)$"
  secret_urls = {
    for name, id in merge(local.secret_ids, var.tls_secret == null ? {} : { tls = var.tls_secret.id }) :
    name => replace(id, "/${local.secret_id}/", "https://$${1}.vault.azure.net/secrets/$${2}")
  }
  containers = "Microsoft.Storage/storageAccounts/blobServices/containers"
}

resource "azurerm_role_assignment" "vault" {
  scope                = azurerm_key_vault.host.id
  role_definition_name = "Key Vault Secrets Officer"
  principal_id         = azurerm_user_assigned_identity.host.principal_id
  principal_type       = "ServicePrincipal"
}

resource "azurerm_role_assignment" "tls" {
  count                = var.tls_secret == null ? 0 : 1
  scope                = var.tls_secret.id
  role_definition_name = "Key Vault Secrets User"
  principal_id         = azurerm_user_assigned_identity.host.principal_id
  principal_type       = "ServicePrincipal"

  lifecycle {
    precondition {
      condition     = can(regex(local.secret_id, var.tls_secret.id))
      error_message = "Give tls_secret.id as the secret's resource_versionless_id: /subscriptions/.../vaults/VAULT/secrets/NAME."
    }
  }
}

# One for both downloads: Azure refuses a second assignment of a role to an identity at one scope.
resource "azurerm_role_assignment" "objects" {
  count                = length(module.boot.objects) > 0 ? 1 : 0
  scope                = var.storage_account_id
  role_definition_name = "Storage Blob Data Reader"
  principal_id         = azurerm_user_assigned_identity.host.principal_id
  principal_type       = "ServicePrincipal"
  condition_version    = "2.0"
  condition = "((!(ActionMatches{'${local.containers}/blobs/read'})) OR (${join(" OR ", [for object in module.boot.objects :
    "(@Resource[${local.containers}:name] StringEquals '${object.bucket}' AND @Resource[${local.containers}/blobs:path] StringEquals '${object.name}')"
  ])}))"

  lifecycle {
    precondition {
      condition     = var.storage_account_id != null
      error_message = "An az:// URL needs storage_account_id."
    }
  }
}
