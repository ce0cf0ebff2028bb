# By name or by ID.
terraform import ingle_snapshot.prepared prepared
