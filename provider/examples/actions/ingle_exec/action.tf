# terraform apply -invoke=action.ingle_exec.test
action "ingle_exec" "test" {
  config {
    sandbox     = ingle_sandbox.agent.id
    command     = "git pull --ff-only && make test"
    working_dir = "/workspace/app"
    timeouts    = { invoke = "1h" }
  }
}
