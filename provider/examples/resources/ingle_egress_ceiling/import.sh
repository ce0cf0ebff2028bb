# The ID is always "ceiling".
terraform import ingle_egress_ceiling.company ceiling
