mock_provider "google" {
  mock_resource "google_service_account" {
    defaults = { email = "ingle-host@p.iam.gserviceaccount.com", member = "serviceAccount:ingle-host@p.iam.gserviceaccount.com" }
  }
}

override_resource {
  target = google_secret_manager_secret.published["api-key"]
  values = { id = "projects/p/secrets/api-key" }
}

override_resource {
  target = google_secret_manager_secret.published["ca"]
  values = { id = "projects/p/secrets/ca" }
}

override_resource {
  target = google_secret_manager_secret.master_key
  values = { id = "projects/p/secrets/master-key" }
}

variables {
  instance_type   = "n2-standard-16"
  zone            = "europe-west1-b"
  network_id      = "projects/shared/global/networks/n"
  subnet_id       = "projects/shared/regions/europe-west1/subnetworks/s"
  tls_secret      = { id = "projects/yours/secrets/tls" }
  allowed_cidrs   = ["10.1.0.0/16"]
  extra_ports     = { 9090 = ["10.2.0.0/24"] }
  package_url     = "gs://releases/ingle/ingle_1+a_amd64.deb"
  package_sha256  = "aaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaa"
  firecracker_url = "https://mirror.test/it's?$(false)&`false`;#"
  tls_names       = ["ingle.test", "other.test"]
  settings        = { debian-mirror = "it's \"é\": $HOME #\nEND\n--ingle--\n", max-connections = 7 }
}

run "a_type_without_nesting_and_another_region_are_refused" {
  command = plan

  variables {
    instance_type = "n2d-standard-16"
    zone          = "us-east1-b"
  }

  expect_failures = [var.instance_type, var.subnet_id]
}

run "the_fourth_generation_with_iap_and_a_key" {
  command = plan

  variables {
    instance_type = "n4-highmem-8"
    iap_ssh       = true
    disk_key_id   = "projects/p/locations/l/keyRings/r/cryptoKeys/k"
    tls_secret    = null
    package_url   = "https://mirror.test/ingle.deb"
  }

  assert {
    condition     = google_compute_disk.data.type == "hyperdisk-balanced"
    error_message = "N4 cannot attach this disk."
  }

  assert {
    condition     = google_compute_firewall.allow["22"].source_ranges == toset(["35.235.240.0/20"])
    error_message = "SSH is open to more than the proxy."
  }

  assert {
    condition     = google_compute_disk.data.disk_encryption_key[0].kms_key_self_link == var.disk_key_id && google_compute_instance.host.boot_disk[0].kms_key_self_link == var.disk_key_id
    error_message = "A disk is not under the key."
  }

  assert {
    condition     = length(google_storage_bucket_iam_member.host) == 0 && length(google_secret_manager_secret_iam_member.host) == 9
    error_message = "The account has a grant that it does not use."
  }
}

run "create" {
  assert {
    condition     = output.endpoint == "https://ingle.test:7070"
    error_message = "The endpoint is not the certificate's name."
  }

  assert {
    condition = { for rule in google_compute_firewall.allow : "${one(rule.allow).protocol} ${one(one(rule.allow).ports)}" => one(rule.source_ranges) } == {
      "tcp 7070" = "10.1.0.0/16"
      "tcp 9090" = "10.2.0.0/24"
    }
    error_message = "Other ports or ranges are open."
  }

  assert {
    condition = one(google_compute_firewall.deny.deny).protocol == "all" && google_compute_firewall.deny.priority < 1000 && alltrue([
      for rule in google_compute_firewall.allow : rule.priority < google_compute_firewall.deny.priority && rule.project == "shared"
    ])
    error_message = "The network's own rules reach the host, or the module's do not."
  }

  assert {
    condition     = length(google_compute_instance.host.network_interface[0].access_config) == 0 && google_compute_address.host.address_type == "INTERNAL" && google_compute_instance.host.network_interface[0].network_ip == output.private_ip
    error_message = "The host does not have just its private address."
  }

  assert {
    condition     = google_compute_instance.host.advanced_machine_features[0].enable_nested_virtualization
    error_message = "The host has no KVM."
  }

  assert {
    condition     = google_compute_disk.data.deletion_policy == "PREVENT" && google_secret_manager_secret.master_key.deletion_protection
    error_message = "Removing the module would delete the data."
  }

  assert {
    condition = { for grant in google_secret_manager_secret_iam_member.host : trimprefix(grant.role, "roles/secretmanager.") => basename(grant.secret_id)... } == {
      secretAccessor     = ["api-key", "ca", "master-key", "tls"]
      viewer             = ["api-key", "ca", "master-key", "tls"]
      secretVersionAdder = ["api-key", "ca", "master-key"]
    }
    error_message = "The account reaches other secrets."
  }

  assert {
    condition     = one(values(google_storage_bucket_iam_member.host)).condition[0].expression == "resource.name == \"projects/_/buckets/releases/objects/ingle/ingle_1+a_amd64.deb\""
    error_message = "The account reaches other objects."
  }
}

run "an_upgrade_and_a_new_image_keep_the_instance" {
  variables {
    image          = "p/new"
    package_sha256 = "bbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbb"
  }

  assert {
    condition     = google_compute_instance.host.boot_disk[0].initialize_params[0].image != var.image && output.instance_id == run.create.instance_id
    error_message = "The new image would replace the instance."
  }

  assert {
    condition     = strcontains(google_compute_instance.host.metadata["startup-script"], var.package_sha256)
    error_message = "The host would not see the new package."
  }
}

run "a_replacement_keeps_the_data_and_the_address" {
  plan_options {
    replace = [google_compute_instance.host]
  }

  variables {
    image = "p/new"
  }

  assert {
    condition     = google_compute_instance.host.boot_disk[0].initialize_params[0].image == var.image
    error_message = "The new instance has the old image."
  }

  assert {
    condition     = output.data_volume_id == run.create.data_volume_id && output.private_ip == run.create.private_ip && output.secret_ids == run.create.secret_ids
    error_message = "The volume, the address or the secrets changed."
  }
}

# This run has to fail, which the Go test checks: expect_failures does not cover prevent_destroy.
run "destroy" {
  command = plan

  plan_options {
    replace = [google_compute_disk.data, google_secret_manager_secret.master_key]
  }
}
