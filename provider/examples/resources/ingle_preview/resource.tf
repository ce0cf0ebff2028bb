resource "ingle_preview" "app" {
  sandbox = ingle_sandbox.agent.id
  port    = 3000
}

output "app_url" {
  value = ingle_preview.app.url
}
