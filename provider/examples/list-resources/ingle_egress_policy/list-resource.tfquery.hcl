list "ingle_egress_policy" "all" {
  provider = ingle
}
