ephemeral "ingle_sandbox_token" "harness" {
  sandbox            = ingle_sandbox.agent.id
  expires_in_seconds = 8 * 3600
  revoke_on_close    = !terraform.applying
}

resource "aws_ssm_parameter" "token" {
  name             = "/agents/refactor/token"
  type             = "SecureString"
  value_wo         = ephemeral.ingle_sandbox_token.harness.token
  value_wo_version = 1
}
