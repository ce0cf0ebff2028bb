# Only the host gives these secrets values, so none is in the state.

resource "google_secret_manager_secret" "published" {
  for_each  = toset(["api-key", "ca"])
  secret_id = "${local.name}-${each.key}"
  labels    = var.tags

  replication {
    user_managed {
      replicas {
        location = local.region
      }
    }
  }
}

resource "google_secret_manager_secret" "master_key" {
  secret_id           = "${local.name}-master-key"
  labels              = var.tags
  deletion_protection = true

  replication {
    user_managed {
      replicas {
        location = local.region
      }
    }
  }

  lifecycle {
    prevent_destroy = true
  }
}

locals {
  secret_ids = merge(
    { for name, secret in google_secret_manager_secret.published : name => secret.id },
    { master-key = google_secret_manager_secret.master_key.id },
  )
  readable_secrets = merge(local.secret_ids, var.tls_secret == null ? {} : { tls = var.tls_secret.id })

  # A viewer lists versions, which tells an empty secret from one that is gone.
  grants = concat(
    setproduct(keys(local.readable_secrets), ["secretAccessor", "viewer"]),
    setproduct(keys(local.secret_ids), ["secretVersionAdder"]),
  )
}

resource "google_service_account" "host" {
  account_id   = "${local.name}-host"
  display_name = "The Ingle host ${local.name}"
}

resource "google_secret_manager_secret_iam_member" "host" {
  for_each  = { for grant in local.grants : join(" ", grant) => grant }
  secret_id = local.readable_secrets[each.value[0]]
  role      = "roles/secretmanager.${each.value[1]}"
  member    = google_service_account.host.member

  lifecycle {
    precondition {
      condition     = can(regex("^projects/[^/]+/secrets/[\\w-]+$", local.readable_secrets[each.value[0]]))
      error_message = "Give tls_secret.id as projects/PROJECT/secrets/NAME."
    }
  }
}

resource "google_storage_bucket_iam_member" "host" {
  for_each = module.boot.objects
  bucket   = each.value.bucket
  role     = "roles/storage.objectViewer"
  member   = google_service_account.host.member

  condition {
    title      = "${local.name}-${each.key}"
    expression = "resource.name == \"projects/_/buckets/${each.value.bucket}/objects/${each.value.name}\""
  }
}
