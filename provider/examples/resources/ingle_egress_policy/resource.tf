resource "ingle_egress_policy" "github" {
  name = "github-read"

  allow = [
    { host = "api.github.com", methods = ["GET"], path_prefixes = ["/repos/acme"] },
    { host = "*.githubusercontent.com", ports = [443] },
    { url = "https://github.com/acme/" },
    { cidr = "10.20.0.0/16", ports = [22] },
  ]

  deny = [{ url = "https://api.github.com/repos/acme/payroll" }]
}
