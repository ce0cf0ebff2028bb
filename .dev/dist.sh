#!/usr/bin/env bash
# Builds the packages.
# Usage: dist.sh deb
set -euo pipefail
cd "$(dirname "$0")/.."
[[ ${VERSION:-} && ${INGLE_CACHE:-} ]] || exec make dist PACKAGES="$*"

umask 022
export LC_ALL=C TZ=UTC CGO_ENABLED=0
SOURCE_DATE_EPOCH=${SOURCE_DATE_EPOCH:-$(git log -1 --format=%ct)}
export SOURCE_DATE_EPOCH
from=appliance/packaging
out=${DIST_DIR:-dist}
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT

deb() {
	local root=$work/deb
	appliance/internal/console/vendor.sh
	go build -trimpath -ldflags "-s -w -X main.version=$VERSION" -o bin/linux_amd64/ingle ./appliance/cmd/ingle
	"$from/stage.sh" "$root/usr" bin/linux_amd64/ingle bin/guest
	mv "$root/usr/etc" "$root"
	mv "$root"/usr/share/zsh/{site-functions,vendor-completions}
	cp -r "$from/deb" "$root/DEBIAN"
	chmod -R u=rwX,go=rX "$root/DEBIAN"
	sed -i -e "s|@VERSION@|${VERSION/-/\~}|" -e "s|@MAINTAINER@|${MAINTAINER:-Ingle <packages@ingle.invalid>}|" \
		-e "s|@SIZE@|$(du -sk --apparent-size "$root/usr" | cut -f1)|" "$root/DEBIAN/control"
	dpkg-deb --root-owner-group -Zzstd -z6 --build "$root" "$out/ingle_${VERSION}_amd64.deb"
}

mkdir -p "$out"
deb
