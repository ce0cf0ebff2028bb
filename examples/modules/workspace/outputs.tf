output "id" {
  description = "The sandbox's ID."
  value       = ingle_sandbox.this.id
}

output "name" {
  description = "The sandbox's name."
  value       = ingle_sandbox.this.name
}

output "checkout" {
  description = "The directory that holds the repository."
  value       = local.checkout
}
