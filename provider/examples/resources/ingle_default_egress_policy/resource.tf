resource "ingle_default_egress_policy" "team" {
  allow = [{ host = "pypi.org" }, { host = "files.pythonhosted.org" }]
}
