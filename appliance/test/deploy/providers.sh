#!/usr/bin/env bash
# Puts the clouds' providers in the cache, as a filesystem mirror. They take 1.9 GB.
set -euo pipefail
: "${INGLE_CACHE:?run this through make}"
pins=(terraform-provider-aws=6.46.0 terraform-provider-google=7.33.0 terraform-provider-azurerm=4.74.0)
dir=$INGLE_CACHE/cloud-providers

missing=()
for pin in "${pins[@]}"; do
	name=${pin%=*}
	[[ -d $dir/plugins/registry.terraform.io/hashicorp/${name#terraform-provider-}/${pin#*=} ]] || missing+=("$pin")
done
((${#missing[@]})) || exit 0
if ! command -v micromamba >/dev/null; then
	echo "setup: missing: ${missing[*]}. Unpack them under $dir/plugins as a filesystem mirror, or install micromamba, which gets them from conda-forge" >&2
	exit 1
fi
echo "setup: installing ${pins[*]} from conda-forge into $dir" >&2
micromamba create -q -y -p "$dir" -c conda-forge "${pins[@]}"
