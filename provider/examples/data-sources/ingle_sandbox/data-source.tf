data "ingle_sandbox" "agent" {
  name = "refactor-agent"
}

output "cost" {
  value = data.ingle_sandbox.agent.usage.cost
}
