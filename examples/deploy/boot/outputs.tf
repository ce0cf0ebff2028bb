output "script" {
  description = "Writes /etc/ingle and starts bootstrap.sh. It is ASCII, and holds no secret."
  value       = replace(templatefile("${path.module}/boot.sh.tftpl", { printers = local.printers }), "\r\n", "\n")
}

output "name" {
  description = "The name, once checked."
  value       = var.name
}

output "port" {
  description = "The API's port."
  value       = local.port
}

output "ingress" {
  description = "Maps each open TCP port to the ranges that may reach it."
  value       = merge(var.extra_ports, { (local.port) = var.allowed_cidrs })
}

output "objects" {
  description = "The bucket and name of each download that is in the cloud's own storage."
  value = {
    for use, url in { package = var.package_url, firecracker = local.environment.FIRECRACKER_URL } :
    use => regex("^[a-z0-9]+://(?P<bucket>[^/]+)/(?P<name>.+)$", url) if startswith(url, "${var.cloud.scheme}://")
  }
}
