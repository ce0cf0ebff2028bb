ephemeral "ingle_preview_token" "reviewers" {
  sandbox            = ingle_preview.app.sandbox_id
  port               = ingle_preview.app.port
  expires_in_seconds = 24 * 3600
  revoke_on_close    = !terraform.applying
}

resource "aws_ssm_parameter" "link" {
  name             = "/agents/refactor/preview"
  type             = "SecureString"
  value_wo         = ephemeral.ingle_preview_token.reviewers.url
  value_wo_version = 1
}
