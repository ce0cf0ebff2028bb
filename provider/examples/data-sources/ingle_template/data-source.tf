data "ingle_template" "python" {
  name = "acme-python"
}

resource "ingle_sandbox" "agent" {
  name       = "refactor-agent"
  template   = data.ingle_template.python.id
  memory_mib = 2 * data.ingle_template.python.defaults.memory_mib
}
