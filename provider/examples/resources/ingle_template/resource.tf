resource "ingle_egress_policy" "pypi" {
  name  = "pypi"
  allow = [{ host = "pypi.org" }, { host = "files.pythonhosted.org" }]
}

resource "ingle_template" "python" {
  name            = "acme-python"
  from_template   = "code-interpreter"
  egress_policies = [ingle_egress_policy.pypi.id]
  memory_mib      = 2048

  steps = [
    { copy = { source = "${path.module}/requirements.txt", destination = "/opt/requirements.txt" } },
    { run = "python3 -m venv /opt/venv && /opt/venv/bin/pip install -r /opt/requirements.txt" },
    { env = { PYTHONUNBUFFERED = "1" } },
    { workdir = "/workspace" },
  ]
}

resource "ingle_template" "tools" {
  name         = "acme-tools"
  from_archive = "${path.module}/tools.tar"
}
