#!/usr/bin/env bash
# Makes a Debian 12+ or Ubuntu 22.04+ host an Ingle appliance. Run it as root at
# every boot; it changes only what differs. docs/clouds.md describes its inputs.
set -Eeuo pipefail
export PATH=/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin
export DEBIAN_FRONTEND=noninteractive
umask 022

etc=/etc/ingle data=/var/lib/ingle state=/var/lib/ingle-bootstrap units=/etc/systemd/system
dropin=$units/ingle.service.d/bootstrap.conf

say() { echo "ingle-bootstrap: $*" >&2; }
die() { say "FAILED: $*"; exit 1; }
have() { command -v "$1" >/dev/null; }
trap 'die "line $LINENO ended with status $?"' ERR

# retry WHAT COMMAND... outlasts late volumes and permissions that are still spreading.
retry() {
	local deadline=$((SECONDS + ${WAIT_SECONDS:-900}))
	until "${@:2}"; do
		((SECONDS < deadline)) || die "could not $1"
		say "waiting to $1"
		sleep 5
	done
}

# write FILE MODE replaces a file with standard input, whole or not at all.
write() {
	cat >"$tmp/new"
	cmp -s "$tmp/new" "$1" && return
	install -D -m "$2" "$tmp/new" "$1.new"
	sync "$1.new"
	mv "$1.new" "$1"
}

apt_install() {
	dpkg --force-confold --configure -a || true
	apt-get -qq update || true
	apt-get -qq -y -o DPkg::Lock::Timeout=60 -o Dpkg::Options::=--force-confold install "$@"
}

# A URL can hold a signature, so curl reads it from standard input.
download() {
	case $1 in
	http://* | https://* | file://*) printf 'url = "%s"\n' "$1" | curl -fgsSL --connect-timeout 20 -y 60 -K - -o "$2" ;;
	/*) cp "$1" "$2" ;;
	*) $etc/cloud fetch "$1" "$2" ;;
	esac
}

# get NAME leaves a secret in $tmp/NAME, which is empty only if the store says that it has none.
get() {
	local status=0
	$etc/cloud get "$1" >"$tmp/$1" || status=$?
	chmod 600 "$tmp/$1"
	if ((status == 3)); then : >"$tmp/$1"; else ((status == 0)) && [[ -s $tmp/$1 ]]; fi
}
get_value() { get "$1" && [[ -s $tmp/$1 ]]; }
put() { $etc/cloud put "$1" <"$2" >/dev/null; }

# A new volume has no signature, and reads as zeros or, if EBS encrypts it, as noise.
is_blank() {
	local size=$((4 << 20)) signatures
	signatures=$(wipefs "$DATA_DEVICE") && [[ -z $signatures ]] &&
		head -c $size "$DATA_DEVICE" >"$tmp/head" &&
		{ cmp -s -n $size "$tmp/head" /dev/zero || (($(gzip -1 <"$tmp/head" | wc -c) > size)); }
}

installed() { [[ -e $data/ingle.db || $FLEET && -e $state/settings ]]; }
probe() { blkid -p -o value -s "$1" "$DATA_DEVICE"; }

mount_volume() {
	local uuid
	retry "find the volume $DATA_DEVICE" test -b "$DATA_DEVICE"
	if mountpoint -q $data; then
		[[ $(mountpoint -d $data) == "$(mountpoint -x "$DATA_DEVICE")" ]] || die "$data is mounted, but not from $DATA_DEVICE"
	elif [[ -e $data/ingle.db ]]; then
		die "$data has a database on the root disk; move it to the volume"
	elif is_blank; then
		say "making XFS on $DATA_DEVICE"
		mkfs.xfs -q -m reflink=1 "$DATA_DEVICE"
	fi
	[[ $(probe TYPE || true) == xfs ]] ||
		die "$DATA_DEVICE is neither blank nor XFS, or cannot be read; it was left as it is"
	uuid=$(probe UUID)
	write $units/var-lib-ingle.mount 644 <<-END
		[Mount]
		What=/dev/disk/by-uuid/$uuid
		Where=$data
		Type=xfs
		Options=noatime,nofail
	END
	if ! mountpoint -q $data; then
		systemctl daemon-reload
		udevadm trigger "$(realpath "$DATA_DEVICE")"
		systemctl start var-lib-ingle.mount || die "could not mount $DATA_DEVICE; see dmesg"
	fi
	chmod 700 $data
	xfs_growfs $data >/dev/null || say "could not grow $data to the volume's size"
}

# Settings go in the unit's environment, so the package's ingle.yaml stays unchanged.
choose_settings() {
	local config=$etc/extra.yaml names
	[[ -e $config ]] || config=$etc/ingle.yaml
	read -ra names <<<"${TLS_NAMES:-}"
	settings=("INGLE_CONFIG=$config" "INGLE_DATA_DIR=$data" INGLE_VMM=firecracker "INGLE_TLS_NAME=$(IFS=, && echo "${names[*]}")")
	grep -qsE '^"?listen"?:' $config || settings+=(INGLE_LISTEN=0.0.0.0:7070)
	[[ ${TLS_FROM_SECRET:-} != true ]] || settings+=(INGLE_TLS_{CERT,KEY}_FILE="$etc/tls.pem")
	[[ -z ${AWS_REGION:-} ]] || settings+=("AWS_REGION=$AWS_REGION")
}

write_dropin() {
	write $dropin 644 <<-END
		; Written by bootstrap.sh.
		[Unit]
		RequiresMountsFor=$data
		AssertPathIsMountPoint=$data
		[Service]
		LoadCredential=master-key:$etc/master.key
		Environment=${settings[*]}
	END
}

# A mistake must not take down an appliance that runs.
configure() {
	local tls=
	if [[ ${TLS_FROM_SECRET:-} == true ]]; then
		retry "read the secret tls" get_value tls
		tls=$tmp/tls
	fi
	env "${settings[@]}" INGLE_TLS_{CERT,KEY}_FILE="$tls" ingle config check >/dev/null || die "the settings were not applied"
	[[ -z $tls ]] || write $etc/tls.pem 600 <"$tls"
	write_dropin
}

install_package() {
	local sum
	have ingle && grep -qsixF "$PACKAGE_SHA256" $state/package && return
	retry "download PACKAGE_URL" download "$PACKAGE_URL" "$tmp/ingle.deb"
	sum=$(sha256sum <"$tmp/ingle.deb" | cut -c-64)
	[[ $sum == "${PACKAGE_SHA256,,}" ]] || die "the package's SHA-256 is $sum, not PACKAGE_SHA256; it was not installed"
	retry "install the package" apt_install --reinstall --allow-downgrades "$tmp/ingle.deb"
	write $state/package 644 <<<"$sum"
}

# One that is there stays: another version might not load the paused sandboxes' memory.
install_firecracker() {
	have firecracker && have jailer && return
	if [[ -n ${FIRECRACKER_URL:-} ]]; then
		retry "download FIRECRACKER_URL" download "$FIRECRACKER_URL" "$tmp/firecracker.tgz"
		ingle firecracker install --from "$tmp/firecracker.tgz"
	else
		retry "install Firecracker" ingle firecracker install
	fi
}

fetch_database() {
	retry "read the secret database-url" get_value database-url
	write $etc/database-url 600 <"$tmp/database-url"
	[[ -n ${DATABASE_CA_URL:-} ]] || return 0
	retry "download DATABASE_CA_URL" download "$DATABASE_CA_URL" "$tmp/database-ca"
	write $etc/database-ca.pem 644 <"$tmp/database-ca"
}

# The appliance only ever gets a key that was read back from the store. Hosts of
# a fleet boot together, so all but the first wait for its key.
fetch_master_key() {
	local reader=get
	[[ $FLEET != member ]] || reader=get_value
	retry "read the secret master-key" $reader master-key
	if [[ ! -s $tmp/master-key ]]; then
		! installed || die "the volume has a database, but the secret master-key has no value; restore it"
		ingle master-key generate "$tmp/generated"
		retry "store the secret master-key" put master-key "$tmp/generated"
		retry "read the secret master-key back" get_value master-key
	fi
	cmp -s "$tmp/master-key" $etc/master.key && return
	! installed || env "${settings[@]}" ingle master-key status "$tmp/master-key" >&2 ||
		die "the secret master-key does not open the volume's database; restore the version that does"
	write $etc/master.key 600 <"$tmp/master-key"
}

start() {
	local sum verb=start
	sum=$(cat $dropin $etc/master.key $etc/*.yaml ${FLEET:+$etc/database-url} | sha256sum)
	grep -qsxF "$sum" $state/settings || verb=restart
	systemctl -q enable ingle # which also reloads the units
	if ! systemctl $verb ingle; then
		journalctl -u ingle -n 20 --no-pager >&2
		die "the appliance did not start; see its log above, and run: ingle doctor"
	fi
	write $state/settings 600 <<<"$sum"
}

# publish NAME FILE
publish() {
	[[ -s $2 ]] || return 0
	retry "read the secret $1" get "$1"
	[[ $(<"$2") != "$(<"$tmp/$1")" ]] || return 0
	printf %s "$(<"$2")" >"$tmp/$1"
	retry "store the secret $1" put "$1" "$tmp/$1"
	say "published $1"
}

((EUID == 0)) || die "run this as root"
# shellcheck source=/dev/null
source $etc/bootstrap.env
FLEET=${FLEET:-}
for name in DATA_DEVICE PACKAGE_URL PACKAGE_SHA256; do
	[[ -n ${!name:-} ]] || die "set $name in $etc/bootstrap.env"
done
[[ -x $etc/cloud ]] || die "$etc/cloud is missing or not executable"
[[ -c /dev/kvm ]] || modprobe -qa kvm_intel kvm_amd || true
[[ -c /dev/kvm ]] || die "this host has no KVM; use a metal instance, or one with nested virtualization"
exec 9>/run/ingle-bootstrap.lock
flock 9
tmp=$(mktemp -d /run/ingle-bootstrap.XXXXXX)
trap 'rm -rf "$tmp"' EXIT

{ have curl && have mkfs.xfs; } || retry "install curl and xfsprogs" apt_install ca-certificates curl xfsprogs
choose_settings
[[ -e $dropin ]] || write_dropin
mount_volume
install_package
install_firecracker
[[ -z $FLEET ]] || fetch_database
fetch_master_key
configure
start
publish api-key $data/api-key
# Left here, it would be published again over a key that another host has reset.
[[ -z $FLEET ]] || rm -f $data/api-key
publish ca $data/ca.pem
say "the appliance is ready"
