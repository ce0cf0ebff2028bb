# By name or by ID.
terraform import ingle_sandbox.agent refactor-agent
