#!/usr/bin/env bash
# Builds the root disk of a lab host: Debian with systemd, which knows nothing of Ingle.
# Usage: root.sh IMAGE
set -euo pipefail

root=$(mktemp -d /var/tmp/ingle-systemd-root.XXXXXX)
trap 'rm -rf --one-file-system "$root"' EXIT
chmod 755 "$root"
mmdebstrap --quiet --variant=apt --architectures=amd64 --keyring=/usr/share/keyrings/debian-archive-keyring.gpg \
	--include=ca-certificates,curl,e2fsprogs,iproute2,kmod,procps,systemd-sysv,udev,xfsprogs \
	--dpkgopt='path-exclude=/usr/share/doc/*' --dpkgopt='path-exclude=/usr/share/locale/*' \
	bookworm "$root" ${DEBIAN_MIRROR:+"$DEBIAN_MIRROR"}
cp -a "$INGLE_CACHE/kernel/lib/modules" "$root/usr/lib/"

cd "$root/etc"
# The lab has no way out, so apt must not wait for a mirror.
rm -f apt/sources.list apt/sources.list.d/* resolv.conf
echo lab >hostname
od -An -N16 -tx1 /dev/urandom | tr -d " " >machine-id
echo '/dev/disk/by-id/virtio-cloud /srv/cloud ext4 defaults' >fstab
# On a busy machine, udev can take longer than the usual 90 s.
printf '[Manager]\nDefaultDeviceTimeoutSec=5min\n' >>systemd/system.conf

cd systemd/system
for unit in {apt-daily,apt-daily-upgrade,dpkg-db-backup,e2scrub_all,fstrim}.timer getty.target serial-getty@.service \
	{e2scrub_reap,ldconfig,systemd-binfmt,systemd-pstore,systemd-sysusers,systemd-update-utmp,systemd-update-utmp-runlevel}.service \
	{dev-hugepages,dev-mqueue,sys-fs-fuse-connections,sys-kernel-config,sys-kernel-debug,sys-kernel-tracing}.mount \
	modprobe@.service proc-sys-fs-binfmt_misc.automount; do
	ln -sf /dev/null "$unit"
done

# The test's way in: a shell for each connection.
cat >lab-shell.socket <<'END'
[Socket]
ListenStream=23
Accept=yes
END
cat >lab-shell@.service <<'END'
[Unit]
CollectMode=inactive-or-failed
[Service]
ExecStart=/bin/bash
StandardInput=socket
END
cat >lab.service <<'END'
[Unit]
Requires=lab-shell.socket sys-subsystem-net-devices-eth0.device
After=lab-shell.socket sys-subsystem-net-devices-eth0.device
[Service]
Type=oneshot
RemainAfterExit=yes
ExecStart=/bin/sh -ec 'ip link set eth0 up; ip address add 10.0.2.15/24 dev eth0; echo lab: up >/dev/console'
END
ln -s ../lab.service multi-user.target.wants/

mke2fs -q -F -t ext4 -E lazy_itable_init=0 -d "$root" "$1.partial" 2G
mv "$1.partial" "$1"
