data "ingle_host_capacity" "all" {}

check "room" {
  assert {
    condition     = coalesce(data.ingle_host_capacity.all.memory_mib.free, 4096) >= 4096
    error_message = "Less than 4 GiB of memory is free."
  }
}
