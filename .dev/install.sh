#!/usr/bin/env bash
# Usage: install.sh [--uninstall | GUEST_DIR]    (through `make install` and `make uninstall`)
#
# It lays out what the tarball holds, and runs the tarball's script on that.
set -euo pipefail

args=(${PREFIX:+--prefix "$PREFIX"} ${DESTDIR:+--destdir "$DESTDIR"})
if [[ ${1:-} == --uninstall ]]; then
	args=(appliance/packaging/install.sh --uninstall ${args[@]+"${args[@]}"})
else
	. appliance/packaging/build.sh
	tree=$(mktemp -d)
	trap 'rm -rf "$tree"' EXIT
	echo "Building Ingle $VERSION for $host."
	stage_installer "$tree" "$@"
	args=("$tree/install.sh" ${args[@]+"${args[@]}"})
fi

# Only the finished files are handled by root, not the compiler.
dir=${DESTDIR:-}${PREFIX:-}
while [[ $dir == /?* && ! -e $dir ]]; do dir=$(dirname "$dir"); done
if [[ $dir == /* && ! -w $dir && $EUID != 0 ]]; then
	echo "You cannot write to $dir, so this runs sudo."
	args=(sudo "${args[@]}")
fi
"${args[@]}"
