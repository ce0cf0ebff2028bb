data "ingle_snapshot" "prepared" {
  name = "prepared"
}

resource "ingle_sandbox" "experiment" {
  name          = "experiment"
  from_snapshot = data.ingle_snapshot.prepared.id
}
