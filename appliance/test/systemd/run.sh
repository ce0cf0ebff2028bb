#!/usr/bin/env bash
# Builds the .deb and, once, the lab host's root disk, and runs this directory's test.
set -euo pipefail
cd "$(dirname "$0")/../../.."
: "${INGLE_CACHE:?run this through make test-systemd}"

here=appliance/test/systemd
image=$INGLE_CACHE/systemd-root.img

.dev/setup.sh firecracker
recipe=$({ ls "$INGLE_CACHE/kernel/lib/modules"; cat $here/root.sh; } | sha256sum)
if [[ ! -e $image || $(cat "$image.recipe" 2>/dev/null) != "$recipe" ]]; then
	echo "test-systemd: building a root with systemd from Debian into $image" >&2
	.dev/as-root $here/root.sh "$image"
	echo "$recipe" >"$image.recipe"
fi

.dev/setup.sh dist
.dev/dist.sh deb
INGLE_TEST_DEB=$PWD/dist/ingle_${VERSION:?}_amd64.deb go test -count=1 -exec "'$PWD/.dev/as-root'" -timeout 40m -v ./$here
