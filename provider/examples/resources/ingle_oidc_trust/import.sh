# By name or by ID, after TEAM/ if it is not in the provider's team.
terraform import ingle_oidc_trust.github_actions payments/github-actions
