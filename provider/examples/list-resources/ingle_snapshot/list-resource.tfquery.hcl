list "ingle_snapshot" "agent" {
  provider = ingle

  config {
    sandbox = "refactor-agent"
  }
}
