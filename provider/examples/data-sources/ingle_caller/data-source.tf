data "ingle_caller" "me" {}

output "signed_in_as" {
  value = "${data.ingle_caller.me.team_name}/${data.ingle_caller.me.name}"
}
