#!/usr/bin/env bash
# Fetches xterm.js, which the console embeds, unless it is up to date. It needs
# no Node.js. The registry is NPM_MIRROR, or npm's own setting, or the public one.
set -euo pipefail

# NAME VERSION SHA256 of each package in the scope @xterm.
pins="xterm 6.0.0 908e66e04af6c8dc6b00dd3b54de088e2e81e5ed866284fd6c2fb3c2d1c7a3f6
addon-fit 0.11.0 26003b4517a132b64e4ff228fd88a5fda3fff5e606c76093f6dcff772e9ecec0"

console=$(cd "$(dirname "${BASH_SOURCE[0]}")" && pwd)
cache=${INGLE_CACHE:-${XDG_CACHE_HOME:-$HOME/.cache}/ingle}/console
served=$console/static/xterm
types=$console/.xterm-types
stamp=$served/.stamp # go:embed leaves out names that start with a dot

die() { echo "vendor.sh: $*" >&2; exit 1; }
digest() { sha256sum <"$1" | cut -d' ' -f1; }

registry() {
	local url=${NPM_MIRROR:-}
	if [[ -z $url ]] && command -v npm >/dev/null; then
		url=$(npm config get registry 2>/dev/null) || url=
	fi
	url=${url:-https://registry.npmjs.org}
	echo "${url%/}"
}

# fetch NAME VERSION SHA256 leaves a checked NAME-VERSION.tgz in the cache.
fetch() {
	local file=$1-$2.tgz
	[[ -f $cache/$file && $(digest "$cache/$file") == "$3" ]] && return
	command -v curl >/dev/null || die "curl is missing; install it, or put npm's $file in $cache"
	echo "vendor.sh: fetching @xterm/$1 $2 from npm into $cache" >&2
	curl -fsSL --retry 3 --connect-timeout 20 -o "$work/$file" "$(registry)/@xterm/$1/-/$file" ||
		die "cannot fetch @xterm/$1 $2; set NPM_MIRROR to a registry that has it, or put npm's $file in $cache"
	[[ $(digest "$work/$file") == "$3" ]] || die "the registry's $file does not have the pinned SHA-256 $3; try another with NPM_MIRROR"
	mv "$work/$file" "$cache/$file"
}

wanted=$(digest "${BASH_SOURCE[0]}")
[[ -f $stamp && $(<"$stamp") == "$wanted" && -d $types ]] && exit

mkdir -p "$cache"
work=$(mktemp -d "$cache/work.XXXXXX")
trap 'rm -rf "$work"' EXIT
while read -r name version sum; do
	fetch "$name" "$version" "$sum"
	mkdir "$work/$name"
	tar -xzf "$cache/$name-$version.tgz" -C "$work/$name" --strip-components=1 --no-same-owner
done <<<"$pins"

rm -rf "$served" "$types"
mkdir -p "$served" "$types"
while read -r name _; do
	sed '/^\/\/# sourceMappingURL=/d' "$work/$name/lib/$name.mjs" >"$served/$name.js"
	cp "$work/$name/LICENSE" "$served/$name.LICENSE.txt"
	cp "$work/$name/typings/$name.d.ts" "$types"
done <<<"$pins"
cp "$work/xterm/css/xterm.css" "$served"
echo "$wanted" >"$stamp"
