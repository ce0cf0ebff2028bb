terraform {
  required_version = ">= 1.11"

  required_providers {
    ingle = { source = "terraform.local/ingle/ingle" }
  }
}

locals {
  checkout = var.repository == null ? "/workspace" : "/workspace/${basename(var.repository)}"

  # It leaves a checkout alone, so a new setup_version costs nobody their work.
  clone = <<-SH
    [ -d "$CHECKOUT/.git" ] || git clone -q "https://github.com/$REPOSITORY.git" "$CHECKOUT"
  SH

  # git sends the stand-in in GITHUB_TOKEN, which the appliance swaps for the token.
  gitconfig = <<-INI
    [credential "https://github.com"]
    helper = "!f() { echo username=x-access-token; echo password=$GITHUB_TOKEN; }; f"
  INI
}

resource "ingle_sandbox" "this" {
  name             = var.name
  template         = var.template
  template_version = var.template_version
  egress_policies  = var.egress_policies
  secrets          = var.secrets
  metadata         = { owner = var.owner }
  env              = { CHECKOUT = local.checkout, REPOSITORY = var.repository == null ? "" : var.repository }

  files         = { "/etc/gitconfig" = { content = local.gitconfig } }
  setup_script  = join("\n", [var.repository == null ? "" : local.clone, "cd \"$CHECKOUT\"", var.setup_script])
  setup_version = var.setup_version

  # Ready and paused. The first command wakes it, and it pauses again when idle.
  desired_state           = "paused"
  pause_when_idle_seconds = var.idle_minutes * 60
  deletion_protection     = var.deletion_protection

  # Its owner may resume it by hand, and no apply should undo that.
  lifecycle {
    ignore_changes = [desired_state]
  }
}
