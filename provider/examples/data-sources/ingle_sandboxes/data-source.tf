data "ingle_sandboxes" "platform" {
  metadata = { owner = "platform" }
}

output "behind_their_template" {
  value = [for s in data.ingle_sandboxes.platform.sandboxes : s.name if s.template_version < s.latest_template_version]
}
