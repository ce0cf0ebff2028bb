list "ingle_template" "all" {
  provider = ingle
}
