# The ID is always "default".
terraform import ingle_default_egress_policy.team default
