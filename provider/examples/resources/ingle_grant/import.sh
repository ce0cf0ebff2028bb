# As PRINCIPAL/KIND/OBJECT or by ID, after TEAM/ if it is not in the provider's team.
terraform import ingle_grant.ada_github ada@example.com/secret/github
