#!/usr/bin/env bash
# Prints the licences of the software that is built into Go programs.
# Usage: notices.sh PACKAGE...    (from the checkout's root; GOOS and GOARCH pick the platform)
set -euo pipefail
export LC_ALL=C

# notice NAME DIR prints the licence files at the top of a directory.
notice() {
	local file found=
	for file in "$2"/{LICEN[CS]E,[Ll]icen[cs]e,COPYING,NOTICE,PATENTS}*; do
		[[ -f $file && $file != *.go ]] || continue
		printf '\n======== %s: %s\n\n' "$1" "${file##*/}"
		cat "$file"
		found=yes
	done
	[[ $found ]] || { echo "notices: $1 has no licence file in $2" >&2; exit 1; }
}

echo "Ingle's programs include the software below, each under its own licence."
echo "The source of a Go module is what \`go mod download MODULE@VERSION\` fetches."

# Some distributions move the licence out of GOROOT.
goroot=$(go env GOROOT)
if [[ -f $goroot/LICENSE ]]; then
	notice Go "$goroot"
else
	notice "Go, whose licence is that of golang.org/x/sys" "$(go list -m -f '{{.Dir}}' golang.org/x/sys)"
fi

go list -deps -f '{{with .Module}}{{if not .Main}}{{.Path}}@{{.Version}} {{.Dir}}{{end}}{{end}}' "$@" | sort -u |
	while read -r module dir; do notice "$module" "$dir"; done
