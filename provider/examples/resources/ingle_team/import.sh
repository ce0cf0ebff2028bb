# By name or by ID.
terraform import ingle_team.payments payments
