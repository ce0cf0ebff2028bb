# By name or by ID.
terraform import ingle_secret.github github
