resource "ingle_sandbox" "agent" {
  name            = "refactor-agent"
  template        = ingle_template.python.id
  egress_policies = [ingle_egress_policy.github.id]
  secrets         = { GITHUB_TOKEN = ingle_secret.github.id }
  env             = { TEAM = "payments" }
  metadata        = { owner = "platform" }
  vcpu            = 2
  memory_mib      = 2048
  disk_mib        = 8192

  egress = {
    allow = [{ host = "pypi.org" }, { host = "files.pythonhosted.org" }]
  }

  max_connections          = 128
  pause_when_idle_seconds  = 900
  checkpoint_every_seconds = 3600

  timeouts = { create = "10m" }
}
