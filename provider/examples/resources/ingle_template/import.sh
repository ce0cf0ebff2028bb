# By name or by ID.
terraform import ingle_template.python acme-python
