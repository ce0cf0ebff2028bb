# By name or by ID.
terraform import ingle_egress_policy.github github-read
