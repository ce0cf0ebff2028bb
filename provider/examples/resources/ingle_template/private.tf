variable "registry_token" {
  type      = string
  ephemeral = true
}

resource "ingle_template" "app" {
  name       = "acme-app"
  from_image = "registry.example.com/acme/app:2.4"

  registry_auth = {
    username            = "ingle"
    password_wo         = var.registry_token
    password_wo_version = 1
  }

  start_cmd = "app serve --port 8080"
  ready_cmd = "curl -fsS http://localhost:8080/health"
}
