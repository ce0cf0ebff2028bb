#!/bin/sh
# Generates the provider's reference pages in docs/provider from its schema,
# doctemplates and examples. With --check it changes nothing, and fails if they
# are stale. It needs no registry.
set -eu

case $#:${1-} in
0: | 1:--check) ;;
*)
	echo "usage: gendocs.sh [--check]" >&2
	exit 2
	;;
esac
cd "$(dirname "$0")"

# Older CLIs and OpenTofu leave actions and list resources out of the schema.
export INGLE_CACHE="${INGLE_CACHE:-${XDG_CACHE_HOME:-$HOME/.cache}/ingle}"
PATH=$INGLE_CACHE/bin:$PATH
cli=terraform-1.15
(cd .. && .dev/setup.sh "$cli")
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
cp -R doctemplates examples "$work"
go tool tfplugindocs generate \
	--provider-dir "$work" \
	--provider-name ingle \
	--providers-schema "$work/schema.json" \
	--examples-dir examples \
	--website-source-dir doctemplates \
	--rendered-website-dir docs >"$work/log" || {
	cat "$work/log" >&2
	exit 1
}

if [ $# = 0 ]; then
	rm -rf ../docs/provider
	cp -R "$work/docs" ../docs/provider
elif ! diff -ru ../docs/provider "$work/docs" >&2; then
	echo "gendocs.sh: docs/provider is stale; run make docs" >&2
	exit 1
fi
