resource "ingle_team" "payments" {
  name  = "payments"
  quota = { sandboxes = 20, vcpu = 16, memory_mib = 32768 }
}
