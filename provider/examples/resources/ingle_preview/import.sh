# By the sandbox's name or ID, and the port.
terraform import ingle_preview.app agent/3000
