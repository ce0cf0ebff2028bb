provider "ingle" {
  endpoint      = "https://ingle.example.com:7070"
  oidc_trust    = "payments/github-actions"
  oidc_audience = "ingle"
}
