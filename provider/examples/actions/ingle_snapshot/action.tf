action "ingle_snapshot" "before_change" {
  config {
    sandbox = "refactor-agent"
  }
}

resource "ingle_sandbox" "agent" {
  name = "refactor-agent"

  lifecycle {
    action_trigger {
      events  = [before_update]
      actions = [action.ingle_snapshot.before_change]
    }
  }
}
