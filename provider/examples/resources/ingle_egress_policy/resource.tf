resource "ingle_egress_policy" "github" {
  name = "github-read"

  allow = [
    { host = "api.github.com", methods = ["GET"], path_prefixes = ["/repos/acme"] },
    { host = "*.githubusercontent.com", ports = [443] },
  ]
}
