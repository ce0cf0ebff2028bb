#!/usr/bin/env bash
# Builds packages. docs/install.md describes them, and the variables that are read here.
# Usage: dist.sh [deb] [tarball] [cli] [provider]    (by default, all)
set -euo pipefail
cd "$(dirname "$0")/.."
[[ ${VERSION:-} && ${INGLE_CACHE:-} ]] || exec make dist PACKAGES="$*"
. appliance/packaging/build.sh

export LC_ALL=C TZ=UTC
shopt -s nullglob
read -ra platforms <<<"${PLATFORMS:-linux/amd64 linux/arm64 darwin/amd64 darwin/arm64 windows/amd64}"
provider=terraform-provider-ingle_$VERSION

# settle DIR gives every file the same time, so that its archive can be made again.
settle() { find "$1" -exec touch -h -d "@$SOURCE_DATE_EPOCH" {} +; }

# archive DIR ZIP
archive() {
	settle "$1"
	(cd "$1" && zip -q -X "$2" ./*)
}

digest() { sha256sum <"$1" | cut -d' ' -f1; }

# checksums LIST FILE... lists files of the output directory, and signs the list if a key is named.
checksums() {
	local list=$1
	shift
	rm -f "$out/$list" "$out/$list.sig"
	(($#)) || return 0
	(cd "$out" && sha256sum -- "${@##*/}" | sort -k2 >"$list")
	[[ -z ${GPG_KEY:-} ]] || gpg --batch --local-user "$GPG_KEY" --detach-sign "$out/$list"
}

make_deb() {
	local root=$work/deb
	stage "$root/usr" bin/guest
	mv "$root/usr/etc" "$root"
	mv "$root"/usr/share/zsh/{site-functions,vendor-completions}
	cp -r "$packaging/deb" "$root/DEBIAN"
	chmod -R u=rwX,go=rX "$root/DEBIAN"
	(cd "$root" && find usr -type f -print0 | sort -z | xargs -0 md5sum >DEBIAN/md5sums)
	# A tilde sorts a pre-release before its release.
	local control size
	size=$(find "$root/usr" -type f -printf '%s\n' | awk '{kib += int(($1 + 1023) / 1024)} END {print kib}')
	control=$(sed -e "s/@VERSION@/$(tr - '~' <<<"$VERSION")/" -e "s/@SIZE@/$size/" "$root/DEBIAN/control")
	echo "${control%%@MAINTAINER@*}${MAINTAINER:-Ingle <packages@ingle.invalid>}${control#*@MAINTAINER@}" >"$root/DEBIAN/control"
	settle "$root"
	dpkg-deb --root-owner-group -Zzstd -z6 --build "$root" "$work/ingle.deb" >/dev/null
	mv "$work/ingle.deb" "$out/ingle_${VERSION}_amd64.deb"
}

make_tarball() {
	local name=ingle_${VERSION}_linux_amd64
	stage_installer "$work/$name" bin/guest
	tar -C "$work" --format=gnu --sort=name --mtime="@$SOURCE_DATE_EPOCH" --owner=root:0 --group=root:0 -c "$name" | gzip -n >"$work/ingle.tar.gz"
	mv "$work/ingle.tar.gz" "$out/$name.tar.gz"
}

make_cli() {
	local platform name
	rm -f "$out/ingle-cli_${VERSION}_"*.zip
	for platform in "${platforms[@]}"; do
		name=ingle-cli_${VERSION}_${platform/\//_}
		package "$platform" "$cli_source" "$work/$name" ingle
		archive "$work/$name" "$out/$name.zip"
	done
}

make_provider() {
	local platform name
	rm -f "$out/${provider}_"*
	for platform in "${platforms[@]}"; do
		name=${provider}_${platform/\//_}
		package_provider "$platform" "$work/$name"
		archive "$work/$name" "$out/$name.zip"
	done
	echo '{"version": 1, "metadata": {"protocol_versions": ["6.0"]}}' >"$out/${provider}_manifest.json"
	checksums "${provider}_SHA256SUMS" "$out/${provider}_"*
	make_mirror
}

# content_hash DIR prints the hash that lock files call h1.
content_hash() {
	(cd "$1" && sha256sum -- *) | sha256sum | cut -d' ' -f1 | tr a-f A-F | basenc -d --base16 | base64
}

# make_mirror adds this version to a tree that is both a filesystem mirror and a network mirror.
make_mirror() {
	local dir=$out/mirror/$provider_address zip name archives='' versions=''
	mkdir -p "$dir"
	rm -f "$dir/${provider}_"*
	for zip in "$out/${provider}_"*.zip; do
		cp "$zip" "$dir"
		name=$(basename "$zip" .zip)
		archives+=$(printf ',\n  "%s": {"url": "%s.zip", "hashes": ["h1:%s", "zh:%s"]}' \
			"${name#"${provider}_"}" "$name" "$(content_hash "$work/$name")" "$(digest "$zip")")
	done
	printf '{"archives": {%s\n}}\n' "${archives#,}" >"$dir/$VERSION.json"
	for name in "$dir"/[0-9]*.json; do versions+=", \"$(basename "$name" .json)\": {}"; done
	printf '{"versions": {%s}}\n' "${versions#, }" >"$dir/index.json"
}

if (($# == 0)); then
	set -- cli provider
	[[ " ${platforms[*]} " != *" linux/amd64 "* ]] || set -- deb tarball "$@"
fi
for kind; do
	case $kind in
	deb | tarball) [[ $host == linux/amd64 ]] || die "the $kind is built on x86_64 Linux; here, use PACKAGES='cli provider'" ;;
	cli | provider) ;;
	*) die "$kind is not a package; use deb, tarball, cli or provider" ;;
	esac
done
for platform in "${platforms[@]}"; do
	[[ $platform =~ ^(linux|darwin|windows)/(amd64|arm64)$ ]] ||
		die "$platform in PLATFORMS is not a platform; use linux, darwin or windows, and amd64 or arm64, as in linux/amd64"
done
[[ -z ${GPG_KEY:-} ]] || gpg --batch --list-secret-keys "$GPG_KEY" >/dev/null || die "gpg has no secret key for GPG_KEY=$GPG_KEY"
[[ ${SOURCE_DATE_EPOCH:-} ]] || SOURCE_DATE_EPOCH=$(git log -1 --format=%ct) || die "outside a Git checkout, set SOURCE_DATE_EPOCH"
[[ $SOURCE_DATE_EPOCH =~ ^[0-9]+$ ]] || die "SOURCE_DATE_EPOCH=$SOURCE_DATE_EPOCH is not a number of seconds"
export SOURCE_DATE_EPOCH

mkdir -p "${DIST_DIR:-dist}"
out=$(realpath "${DIST_DIR:-dist}")
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
for kind; do
	echo "dist: building the $kind"
	"make_$kind"
done
# `make sdk` writes the last two.
checksums SHA256SUMS "$out"/ingle{,-cli}_"$VERSION"_* "$out"/ingle-*.whl "$out"/ingle-sh-sdk-*.tgz
echo "dist: the packages are in $out"
