variables {
  name            = "ingle"
  allowed_cidrs   = ["10.1.0.0/16"]
  extra_ports     = {}
  package_url     = "s3://releases/ingle.deb"
  package_sha256  = "aaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaa"
  firecracker_url = null
  tls_names       = []
  tls_secret      = null
  settings        = {}
  data_device     = "/dev/data"
  cloud           = { scheme = "s3", program = "#!/bin/sh\r\n# A comment.\r\n\r\ntrue\r\n", config = {} }
}

run "defaults" {
  assert {
    condition     = strcontains(output.script, "rm -f extra.yaml\n")
    error_message = "Settings that were taken away would stay."
  }

  assert {
    condition     = strcontains(output.script, "'#!/bin/sh\ntrue\n'")
    error_message = "A comment, or a checkout's line endings, would restart a host."
  }

  assert {
    condition     = output.objects == { package = { bucket = "releases", name = "ingle.deb" } }
    error_message = "The object is misread."
  }
}

run "malformed" {
  command = plan

  variables {
    name            = "Ingle"
    allowed_cidrs   = ["10.1.0.1/16"]
    extra_ports     = { "1-100" = ["10.1.0.0/16"] }
    package_url     = "gs://releases/ingle.deb"
    package_sha256  = "abc"
    firecracker_url = "https://mirror.test/\"a"
    tls_names       = ["a b"]
    settings        = "listen: x"
  }

  expect_failures = [var.name, var.allowed_cidrs, var.extra_ports, var.package_url, var.package_sha256, var.firecracker_url, var.tls_names, var.settings]
}

run "too_open" {
  command = plan

  variables {
    allowed_cidrs = []
    extra_ports   = { 22 = ["10.1.0.0/16"] }
    package_url   = "s3://releases/*"
    settings      = { vmm = "qemu" }
  }

  expect_failures = [var.allowed_cidrs, var.extra_ports, var.package_url, var.settings]
}

run "incomplete" {
  command = plan

  variables {
    allowed_cidrs = ["fd00::/8"]
    extra_ports   = { 9090 = [] }
    tls_secret    = { id = "x" }
  }

  expect_failures = [var.allowed_cidrs, var.extra_ports, var.tls_secret]
}

run "what_for_each_needs_is_known_in_a_plan" {
  command = plan

  module {
    source = "./caller"
  }

  assert {
    condition     = join(" ", concat(keys(module.boot.objects), keys(module.boot.ingress))) == "package 7070"
    error_message = "The grants and firewall rules could not be planned."
  }
}
