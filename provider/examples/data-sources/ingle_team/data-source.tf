data "ingle_team" "payments" {
  name = "payments"
}

output "vcpu_in_use" {
  value = data.ingle_team.payments.used.vcpu
}
