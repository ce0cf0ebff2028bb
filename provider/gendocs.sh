#!/bin/sh
# Generates the provider's reference pages in docs/provider from its schema,
# doctemplates and examples. It needs terraform or tofu on PATH, and no registry.
set -eu

cd "$(dirname "$0")"
cli=$(command -v terraform || command -v tofu) || {
	echo "gendocs.sh: install Terraform or OpenTofu 1.11 or later, and put it on PATH" >&2
	exit 1
}
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT

address=terraform.local/ingle/ingle
plugin="$work/plugins/$address/0.0.1/$(go env GOOS)_$(go env GOARCH)/terraform-provider-ingle$(go env GOEXE)"
go build -o "$plugin" ./cmd/terraform-provider-ingle
cat >"$work/main.tf" <<TF
terraform {
  required_providers {
    ingle = { source = "$address" }
  }
}
TF

# The caller's settings could point the CLI at another build of the provider.
: >"$work/empty.tfrc"
export TF_CLI_CONFIG_FILE="$work/empty.tfrc" TF_DATA_DIR="$work/data" CHECKPOINT_DISABLE=1
unset TF_PLUGIN_CACHE_DIR TF_REATTACH_PROVIDERS
"$cli" -chdir="$work" init -plugin-dir="$work/plugins" >/dev/null
"$cli" -chdir="$work" providers schema -json >"$work/full.json"

# tfplugindocs finds a provider by its short name or under registry.terraform.io only.
sed "s|\"$address\"|\"ingle\"|" "$work/full.json" >"$work/schema.json"
go tool tfplugindocs generate \
	--provider-name ingle \
	--providers-schema "$work/schema.json" \
	--examples-dir examples \
	--website-source-dir doctemplates \
	--rendered-website-dir ../docs/provider >"$work/log" || {
	cat "$work/log" >&2
	exit 1
}
