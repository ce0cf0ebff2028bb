data "ingle_snapshots" "agent" {
  sandbox = "refactor-agent"
}

output "checkpoints" {
  value = { for s in data.ingle_snapshots.agent.snapshots : s.name => s.created_at if s.checkpoint }
}
