resource "ingle_egress_ceiling" "company" {
  allow = [
    { host = "*", ports = [443] },
    { host = "git.example.com", ports = [22] },
  ]

  deny = [{ host = "pastebin.com" }, { cidr = "10.99.0.0/16" }]
}
