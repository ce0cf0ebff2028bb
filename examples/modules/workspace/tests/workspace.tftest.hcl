variables {
  name         = "workspace-module-test"
  owner        = "ada"
  setup_script = "echo once >>runs"
}

run "refuses_a_url_as_the_repository" {
  command = plan

  variables {
    repository = "https://github.com/acme/app"
  }

  expect_failures = [var.repository]
}

run "clones_into_a_directory_named_for_the_repository" {
  command = plan

  variables {
    repository = "acme/app"
  }

  assert {
    condition     = output.checkout == "/workspace/app" && strcontains(ingle_sandbox.this.setup_script, "git clone")
    error_message = "The setup script does not clone into /workspace/app."
  }
}

run "is_prepared_and_paused" {
  assert {
    condition     = ingle_sandbox.this.preparation.state == "ready" && ingle_sandbox.this.state == "paused"
    error_message = "The workspace is not ready and paused."
  }
}

run "keeps_its_disk_when_the_setup_runs_again" {
  variables {
    setup_script  = "grep -q once runs" # fails the apply on a new disk
    setup_version = 2
  }

  assert {
    condition     = ingle_sandbox.this.preparation.setup_version == 2
    error_message = "The setup did not run again."
  }
}
