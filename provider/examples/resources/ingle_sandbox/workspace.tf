resource "ingle_sandbox" "workspace" {
  name     = "ada"
  template = ingle_template.python.id
  secrets  = { GITHUB_TOKEN = ingle_secret.github.id }
  egress   = { allow = [{ host = "github.com" }] }

  files = {
    "/workspace/AGENTS.md" = { content = "Run pytest before each commit.\n" }
    "/workspace/tools"     = { source = "${path.module}/tools", exclude = ["**/*.pyc"] }
  }

  setup_version = 1
  setup_script  = <<-EOT
    test -d /workspace/app || git clone https://github.com/acme/app /workspace/app
  EOT

  start_cmd     = "python3 -m http.server 8000"
  ready_cmd     = "curl -fsS http://localhost:8000/"
  desired_state = "paused"
}
