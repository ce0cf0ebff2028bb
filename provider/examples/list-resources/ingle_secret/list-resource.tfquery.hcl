list "ingle_secret" "all" {
  provider = ingle
}
