# terraform apply -invoke=action.ingle_restart.agent
action "ingle_restart" "agent" {
  config {
    sandbox = ingle_sandbox.agent.id
  }
}
