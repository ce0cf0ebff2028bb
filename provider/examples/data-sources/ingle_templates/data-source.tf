data "ingle_templates" "builtin" {
  builtin = true
}

output "builtin" {
  value = { for t in data.ingle_templates.builtin.templates : t.name => t.description }
}
