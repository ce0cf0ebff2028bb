import {
  to       = ingle_sandbox.agent
  identity = { id = "refactor-agent" }
}
