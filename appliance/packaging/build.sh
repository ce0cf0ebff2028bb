# What `make dist` and `make install` share, so that both give the same files.
# Source it from the checkout's root. It keeps to what macOS's Bash 3 has.
# shellcheck shell=bash

die() { echo "$(basename "$0" .sh): $*" >&2; exit 1; }

: "${INGLE_CACHE:?run this through make}" "${VERSION:?}"
[[ $VERSION =~ ^[0-9]+\.[0-9]+\.[0-9]+(-[0-9A-Za-z.]+)?$ ]] || die "VERSION=$VERSION is not one that Terraform takes; use one such as 1.2.3 or 1.2.3-rc.1"
umask 022
export CGO_ENABLED=0

packaging=appliance/packaging
cli_source=./appliance/cmd/ingle
provider_source=./provider/cmd/terraform-provider-ingle
provider_address=terraform.local/ingle/ingle
host=$(go env GOHOSTOS)/$(go env GOHOSTARCH)

# put MODE FILE writes standard input to a file.
put() {
	mkdir -p "${2%/*}"
	cat >"$2"
	chmod "$1" "$2"
}

# compile PLATFORM SOURCE FILE leaves out the checkout's path and commit, so the
# same source gives the same program, and the same hash in a lock file.
compile() {
	local built=bin/${1/\//_}/${2##*/}
	# Only a host's program has the console.
	[[ $1 != linux/amd64 || $2 != "$cli_source" ]] || appliance/internal/console/vendor.sh
	GOOS=${1%/*} GOARCH=${1#*/} go build -trimpath -buildvcs=false -ldflags "-s -w -X main.version=$VERSION" -o "$built" "$2"
	put 755 "$3" <"$built"
}

# package PLATFORM SOURCE DIR NAME fills a directory with one program and its notices.
package() {
	local suffix=
	[[ $1 != windows/* ]] || suffix=.exe
	compile "$1" "$2" "$3/$4$suffix"
	GOOS=${1%/*} GOARCH=${1#*/} "$packaging/notices.sh" "$2" | put 644 "$3/NOTICES.txt"
}

# package_provider PLATFORM DIR
package_provider() { package "$1" "$provider_source" "$2" "terraform-provider-ingle_v$VERSION"; }

# kernel_notice GUEST_DIR says where the guest kernel's source is, as the GPL asks, and gives its licence.
kernel_notice() {
	local release doc source version
	release=$(sed -nE 's/.*"kernel_release": "(.*)".*/\1/p' "$1/bundle.json")
	doc=$INGLE_CACHE/kernel/usr/share/doc/linux-image-$release
	read -r source version < <(gzip -dc "$doc/changelog.gz" | sed -nE '/Sign kernel from/{s/.*from //p;q;}') ||
		die "$doc/changelog.gz does not name the kernel's source; remove $1, and try again"
	cat <<-EOM
		The guests' vmlinux, modules.img and the modules in initrd are Linux, under the
		GNU General Public License, version 2. They are unpacked, unchanged, from Debian's
		package linux-image-$release.

		Their complete source is Debian's source package $source, version $version:

		  apt-get source $source=$version
		  https://snapshot.debian.org/package/$source/$version/

		Debian's copyright file and the licence follow.

	EOM
	cat "$doc/copyright" "$packaging/kernel/licence.txt"
}

# stage TREE [GUEST_DIR] lays out what goes under a prefix on this platform.
# With no guest files, that is only the command line.
stage() {
	local tree=$1 guest=${2:-} doc=$1/share/doc/ingle file
	compile "$host" "$cli_source" "$tree/bin/ingle"
	"$tree/bin/ingle" completion bash | put 644 "$tree/share/bash-completion/completions/ingle"
	"$tree/bin/ingle" completion zsh | put 644 "$tree/share/zsh/site-functions/_ingle"
	"$tree/bin/ingle" completion fish | put 644 "$tree/share/fish/vendor_completions.d/ingle.fish"
	put 644 "$doc/examples/quickstart/main.tf" <examples/quickstart/main.tf
	"$packaging/notices.sh" "$cli_source" ${guest:+./guest/cmd/ingle-init} | put 644 "$doc/NOTICES.txt"

	[[ $guest ]] || return 0
	for file in "$guest"/*; do put 644 "$tree/lib/ingle/guest/${file##*/}" <"$file"; done
	put 644 "$tree/lib/systemd/system/ingle.service" <"$packaging/ingle.service"
	put 644 "$tree/etc/ingle/ingle.yaml" <"$packaging/ingle.yaml"
	kernel_notice "$guest" | put 644 "$doc/KERNEL.txt"
}

# stage_installer TREE [GUEST_DIR] adds the provider, and the script that installs the tree.
stage_installer() {
	stage "$@"
	package_provider "$host" "$1/share/terraform/plugins/$provider_address/$VERSION/${host/\//_}"
	put 755 "$1/install.sh" <"$packaging/install.sh"
}
