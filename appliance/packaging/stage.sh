#!/usr/bin/env bash
# Lays out what is installed under a prefix. The .deb, the tarball and `make install` all start from it.
# Usage: stage.sh TREE INGLE [GUEST_DIR]    (from the checkout's root; INGLE must run on this machine)
set -euo pipefail
umask 022

tree=$1 ingle=$2 guest=${3:-}
from=appliance/packaging
doc=$tree/share/doc/ingle

# put MODE FILE writes standard input to a file.
put() {
	mkdir -p "${2%/*}"
	cat >"$2"
	chmod "$1" "$2"
}

# kernel_notice says where the guest kernel's source is, as the GPL asks, and gives its licence.
kernel_notice() {
	local release package source version
	release=$(sed -nE 's/.*"kernel_release": "(.*)".*/\1/p' "$guest/bundle.json")
	package=${INGLE_CACHE:?run this through make}/kernel/usr/share/doc/linux-image-$release
	read -r source version < <(gzip -dc "$package/changelog.gz" | sed -nE '/Sign kernel from/{s/.*from //p;q;}') || {
		echo "stage: $package/changelog.gz does not name the kernel's source; run make clean, and try again" >&2
		exit 1
	}
	cat <<-EOM
		The guests' vmlinux, modules.img and the modules in initrd are Linux, under the
		GNU General Public License, version 2. They are unpacked, unchanged, from Debian's
		package linux-image-$release.

		Their complete source is Debian's source package $source, version $version:

		  apt-get source $source=$version
		  https://snapshot.debian.org/package/$source/$version/

		Debian's copyright file and the licence follow.

	EOM
	cat "$package/copyright" /usr/share/common-licenses/GPL-2
}

put 755 "$tree/bin/ingle" <"$ingle"
"$ingle" completion bash | put 644 "$tree/share/bash-completion/completions/ingle"
"$ingle" completion zsh | put 644 "$tree/share/zsh/site-functions/_ingle"
"$ingle" completion fish | put 644 "$tree/share/fish/vendor_completions.d/ingle.fish"
put 644 "$doc/examples/quickstart/main.tf" <examples/quickstart/main.tf
"$from/notices.sh" ./appliance/cmd/ingle ./provider/cmd/terraform-provider-ingle ${guest:+./guest/cmd/ingle-init} | put 644 "$doc/NOTICES.txt"

[[ $guest ]] || exit 0
for file in "$guest"/*; do put 644 "$tree/lib/ingle/guest/${file##*/}" <"$file"; done
put 644 "$tree/lib/systemd/system/ingle.service" <"$from/ingle.service"
put 644 "$tree/etc/ingle/ingle.yaml" <"$from/ingle.yaml"
kernel_notice | put 644 "$doc/KERNEL.txt"
