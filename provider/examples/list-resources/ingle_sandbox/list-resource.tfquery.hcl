list "ingle_sandbox" "platform" {
  provider = ingle
  limit    = 1000

  config {
    metadata = { owner = "platform" }
  }
}
