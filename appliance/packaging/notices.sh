#!/usr/bin/env bash
# Prints the licences of the software that is built into Go programs.
# Usage: notices.sh PACKAGE...    (from the checkout's root; GOOS and GOARCH pick the platform)
set -euo pipefail
export LC_ALL=C

show() {
	printf '\n======== %s\n\n' "$1"
	cat "$2"
}

# notices NAME DIR prints the licence files at the top of a directory, and fails if it has none.
notices() {
	local file status=1
	for file in "$2"/{LICEN[CS]E,[Ll]icen[cs]e,COPYING,NOTICE,PATENTS}*; do
		[[ -f $file && $file != *.go ]] || continue
		show "$1: ${file##*/}" "$file"
		status=0
	done
	return $status
}

echo "Ingle's programs include the software below, each under its own licence."
echo "The source of a Go module is what \`go mod download MODULE@VERSION\` fetches."

# Some distributions move Go's licence out of GOROOT. Its x/sys module has the same.
notices Go "$(go env GOROOT)" || notices Go "$(go list -m -f '{{.Dir}}' golang.org/x/sys)"

# shellcheck disable=SC2016 # a Go template
go list -deps -f '{{$p := .}}{{with .Module}}
{{- if .Main}}{{range $p.EmbedFiles}}{{println "embedded" . (print $p.Dir "/" .)}}{{end}}
{{- else}}{{println "module" (print .Path "@" .Version) .Dir}}
	{{- if ne .Dir $p.Dir}}{{println "package" $p.ImportPath $p.Dir}}{{end}}
{{- end}}{{end}}' "$@" | sort -u | while read -r kind name path; do
	case $kind in
	embedded) [[ $name != *LICENSE* ]] || show "${name##*/}" "$path" ;;
	package) notices "$name" "$path" || true ;;
	module) notices "$name" "$path" || { echo "notices: $name has no licence file in $path" >&2; exit 1; } ;;
	esac
done
