resource "ingle_snapshot" "prepared" {
  name    = "prepared"
  sandbox = ingle_sandbox.agent.id
}

resource "ingle_sandbox" "worker" {
  count         = 3
  name          = "worker-${count.index}"
  from_snapshot = ingle_snapshot.prepared.id
}
