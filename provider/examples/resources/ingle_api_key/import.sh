# By name or by ID, after TEAM/ if it is not in the provider's team.
terraform import ingle_api_key.ada payments/ada-laptop
