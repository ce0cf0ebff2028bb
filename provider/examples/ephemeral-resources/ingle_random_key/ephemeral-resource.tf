ephemeral "ingle_random_key" "agent" {}

resource "ingle_api_key" "agent" {
  principal      = ingle_principal.agent.id
  name           = "agent"
  role           = "sandbox_user"
  key_wo         = ephemeral.ingle_random_key.agent.key
  key_wo_version = 1 # raise it to rotate the key in both places
}

resource "aws_secretsmanager_secret_version" "agent" {
  secret_id                = aws_secretsmanager_secret.agent.id
  secret_string_wo         = ephemeral.ingle_random_key.agent.key
  secret_string_wo_version = ingle_api_key.agent.key_wo_version
}
