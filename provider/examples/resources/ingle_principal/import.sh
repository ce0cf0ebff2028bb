# By name or by ID, after TEAM/ if it is not in the provider's team.
terraform import ingle_principal.ada payments/ada@example.com
