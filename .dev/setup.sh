#!/usr/bin/env bash
# Installs what the make targets need, and says what it installs.
# Usage: setup.sh NEED...    (the needs are the functions named need_* below)
set -euo pipefail

: "${INGLE_CACHE:?run this through make}"
LINT_VERSION=v2.12.2
TERRAFORM_VERSION=1.15.5
SEAWEEDFS_VERSION=4.18
POSTGRESQL_VERSION=17
NODE_VERSION=22
MITMPROXY_VERSION=11.0.2
DEBIAN_KEYRING=/usr/share/keyrings/debian-archive-keyring.gpg

say() { echo "setup: $*" >&2; }
die() { say "$@"; exit 1; }
have() { if [[ $1 == /* ]]; then [[ -e $1 ]]; else command -v "$1" >/dev/null; fi; }

# packages PROGRAM_OR_FILE=PACKAGE... installs the packages of what is missing.
packages() {
	local pair missing=() names=()
	for pair; do
		have "${pair%=*}" || { missing+=("${pair%=*}"); names+=("${pair#*=}"); }
	done
	((${#missing[@]})) || return 0
	have apt-get || die "missing: ${missing[*]}. Install them and try again; Debian has them in: ${names[*]}"
	say "installing with apt-get: ${names[*]}"
	.dev/as-root apt-get update -qq
	.dev/as-root env DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends "${names[@]}" >/dev/null
}

need_mmdebstrap() {
	packages mmdebstrap=mmdebstrap "$DEBIAN_KEYRING=debian-archive-keyring"
}

# unpack PACKAGE DIR [SUITE] unpacks a Debian package and runs none of its scripts.
# apt checks it against the archive's signed index.
unpack() {
	[[ -d $2 ]] && return
	need_mmdebstrap
	say "fetching $1 from Debian into $2"
	rm -rf "$2.partial"
	mkdir -p "$INGLE_CACHE"
	mmdebstrap --quiet --mode=chrootless --skip=check/chrootless --variant=extract \
		--architectures=amd64 --keyring="$DEBIAN_KEYRING" --include="$1" "${3:-bookworm}" "$2.partial" ${DEBIAN_MIRROR:+"$DEBIAN_MIRROR"}
	mv "$2.partial" "$2"
}

need_kernel() {
	packages depmod=kmod mke2fs=e2fsprogs
	unpack linux-image-6.12-cloud-amd64 "$INGLE_CACHE/kernel"
}

need_host() {
	packages qemu-system-x86_64=qemu-system-x86 mke2fs=e2fsprogs
	need_mmdebstrap
}

need_terraform() {
	local cli version
	for cli in terraform tofu; do
		have "$cli" || continue
		version=$(CHECKPOINT_DISABLE=1 "$cli" version 2>/dev/null | sed -nE 's/^(Terraform|OpenTofu) v([0-9.]+).*/\2/p')
		printf '1.11\n%s\n' "$version" | sort -C -V && return
		say "$(command -v "$cli") is version $version, and Ingle needs 1.11 or later"
		break
	done
	mkdir -p "$INGLE_CACHE/bin"
	if have micromamba; then
		say "installing Terraform $TERRAFORM_VERSION from conda-forge into $INGLE_CACHE/bin"
		micromamba create -q -y -p "$INGLE_CACHE/terraform" -c conda-forge "terraform=$TERRAFORM_VERSION"
		ln -sf "$INGLE_CACHE/terraform/bin/terraform" "$INGLE_CACHE/bin/terraform"
	else
		say "installing Terraform $TERRAFORM_VERSION, signature checked, from HashiCorp into $INGLE_CACHE/bin"
		go tool hc-install install -version "$TERRAFORM_VERSION" -path "$INGLE_CACHE/bin" terraform
	fi
}

# cli NAME VERSION PROGRAM puts a CLI on PATH under a name such as terraform-1.11.
cli() {
	local name=$1-${2%.*}
	have "$name" && return
	if have micromamba; then
		say "installing $1 $2 from conda-forge as $INGLE_CACHE/bin/$name"
		micromamba create -q -y -p "$INGLE_CACHE/$name" -c conda-forge "$1=$2" || die "micromamba could not install $1 $2"
	elif [[ $1 == terraform ]]; then
		say "installing Terraform $2, signature checked, from HashiCorp as $INGLE_CACHE/bin/$name"
		mkdir -p "$INGLE_CACHE/$name/bin"
		go tool hc-install install -version "$2" -path "$INGLE_CACHE/$name/bin" terraform
	else
		die "missing: $name. Put $1 ${2%.*} on PATH under that name, install micromamba, which gets it from conda-forge, or leave it out of CLIS"
	fi
	mkdir -p "$INGLE_CACHE/bin"
	ln -sf "$INGLE_CACHE/$name/bin/$3" "$INGLE_CACHE/bin/$name"
}

need_terraform-1.11() { cli terraform 1.11.2 terraform; }
need_terraform-1.15() { cli terraform "$TERRAFORM_VERSION" terraform; }
need_opentofu-1.11() { cli opentofu 1.11.5 tofu; }

need_linter() {
	# Only version 2 has this command, and some builds do not print their version.
	if have golangci-lint && golangci-lint formatters >/dev/null 2>&1; then return; fi
	if have micromamba && ! have golangci-lint; then
		conda golangci-lint "${LINT_VERSION#v}" golangci-lint
		return
	fi
	say "installing golangci-lint $LINT_VERSION into $INGLE_CACHE/bin"
	GOBIN="$INGLE_CACHE/bin" go install "github.com/golangci/golangci-lint/v2/cmd/golangci-lint@$LINT_VERSION"
}

# The race detector needs a C compiler.
need_unit() {
	packages gcc=gcc /usr/include/stdio.h=libc6-dev debugfs=e2fsprogs mkfs.xfs=xfsprogs
	need_mmdebstrap
	need_s3
	need_postgres
}

# The roots that tests boot, and the programs that their servers run.
need_fixtures() {
	packages git=git
	unpack busybox-static "$INGLE_CACHE/busybox"
	builtin_root code-interpreter
}

# builtin_root NAME exports a built-in template's root, unless the cache has it from the same recipe.
builtin_root() {
	local root=$INGLE_CACHE/builtin/$1.tar recipe
	recipe=$(cat "templates/$1.json" templates/software/* templates/files/npmrc | sha256sum)
	[[ -e $root && $(cat "$root.recipe" 2>/dev/null) == "$recipe" ]] && return
	need_mmdebstrap
	say "building the $1 root into $root"
	mkdir -p "$INGLE_CACHE/builtin"
	.dev/as-root bin/ingle builtin export "$1" "$root" ${DEBIAN_MIRROR:+--debian-mirror "$DEBIAN_MIRROR"}
	echo "$recipe" >"$root.recipe"
}

# conda NAME VERSION PROGRAM... puts a server's programs on PATH, from conda-forge.
conda() {
	local name=$1 version=$2 program
	shift 2
	have "$1" && return
	have micromamba || die "missing: $*. Put them on PATH, from $name $version, or install micromamba, which gets them from conda-forge"
	say "installing $name $version from conda-forge into $INGLE_CACHE/bin"
	micromamba create -q -y -p "$INGLE_CACHE/$name" -c conda-forge "$name=$version"
	mkdir -p "$INGLE_CACHE/bin"
	for program; do ln -sf "$INGLE_CACHE/$name/bin/$program" "$INGLE_CACHE/bin/$program"; done
}

# An S3 server that checks signatures.
need_s3() { conda seaweedfs "$SEAWEEDFS_VERSION" weed; }

# Debian's server. Installing its package would start a service, so that is only unpacked.
need_postgres() {
	have initdb && have postgres && return
	have apt-get || { conda postgresql "$POSTGRESQL_VERSION" initdb postgres; return; }
	local bin package libraries root=$INGLE_CACHE/postgresql-debian
	bin=$(printf '%s\n' /usr/lib/postgresql/*/bin | sort -V | tail -n 1)
	if [[ ! -e $bin/initdb ]]; then
		.dev/as-root apt-get update -qq
		package=$(apt-cache depends postgresql | grep -oE 'postgresql-[0-9]+$') || die "apt has no postgresql; put initdb and postgres, 15 or later, on PATH"
		say "unpacking $package into $root, and installing its libraries with apt-get"
		rm -rf "$root"
		mkdir -p "$root"
		(cd "$root" && apt-get download -qq -o APT::Sandbox::User="$(id -un)" "$package" && dpkg-deb -x ./*.deb .)
		# LLVM is for compiling queries, which is turned off.
		libraries=$(dpkg-deb -f "$root"/*.deb Depends | tr , '\n' | grep -E '^ ?(lib|zlib|tzdata)' | grep -v llvm | paste -sd ,)
		.dev/as-root env DEBIAN_FRONTEND=noninteractive apt-get satisfy -y -qq --no-install-recommends "$libraries" >/dev/null
		bin=$root/usr/lib/postgresql/${package#*-}/bin
	fi
	mkdir -p "$INGLE_CACHE/bin"
	ln -sf "$bin"/{initdb,postgres} "$INGLE_CACHE/bin"
}

# A Debian 13 root with the tools that must work through the broker.
need_tools() {
	packages git=git
	local root=$INGLE_CACHE/tools.tar
	local include=awscli,ca-certificates,curl,git,netbase,nodejs,npm,openssh-client,openssl,postgresql-client,python3-boto3,python3-httpx,python3-pip,python3-requests
	[[ -e $root && $(cat "$root.packages" 2>/dev/null) == "$include" ]] && return
	need_mmdebstrap
	say "building a root with the tools from Debian into $root"
	mkdir -p "$INGLE_CACHE"
	# The hook drops what mmdebstrap copies from the host.
	# shellcheck disable=SC2016 # mmdebstrap expands the hook
	.dev/as-root mmdebstrap --quiet --variant=apt --format=tar --architectures=amd64 --keyring="$DEBIAN_KEYRING" --include="$include" \
		--dpkgopt='path-exclude=/usr/share/doc/*' --dpkgopt='path-exclude=/usr/share/locale/*' --dpkgopt='path-exclude=/usr/include/*' \
		--customize-hook='cd "$1/etc" && rm -f resolv.conf hostname && touch resolv.conf hostname' \
		trixie "$root.partial" ${DEBIAN_MIRROR:+"$DEBIAN_MIRROR"}
	mv -f "$root.partial" "$root"
	echo "$include" >"$root.packages"
}

# The roots and programs of the long tests.
need_long() {
	packages musl-gcc=musl-tools
	need_mmdebstrap
	local name root keyring
	for name in docker claude-code codex; do builtin_root "$name"; done

	# Like Ubuntu's image, it has a user with ID 1000 and no CA certificates.
	root=$INGLE_CACHE/ubuntu.tar
	[[ -e $root ]] && return
	unpack ubuntu-keyring "$INGLE_CACHE/ubuntu-keyring" trixie
	say "building a root from Ubuntu into $root"
	# apt reads the keyring as another user, who may be kept out of the cache.
	keyring=$(mktemp --suffix .gpg)
	install -m 644 "$INGLE_CACHE/ubuntu-keyring/usr/share/keyrings/ubuntu-archive-keyring.gpg" "$keyring"
	# shellcheck disable=SC2016 # mmdebstrap expands the hook
	.dev/as-root mmdebstrap --quiet --variant=apt --format=tar --architectures=amd64 --include=passwd --components=main \
		--keyring="$keyring" --skip=check/signed-by \
		--customize-hook='chroot "$1" useradd -m -u 1000 ubuntu && ln -sf ../run/systemd/resolve/stub-resolv.conf "$1/etc/resolv.conf"' \
		noble "$root.partial" "${UBUNTU_MIRROR:-http://archive.ubuntu.com/ubuntu}"
	rm "$keyring"
	mv -f "$root.partial" "$root"
}

# Other makers' clients, as appliance/test/clients pins them, and the programs that drive them.
need_clients() {
	packages ssh=openssh-client rsync=rsync chromium=chromium
	need_python
	need_node
	local dir=$INGLE_CACHE/clients from=appliance/test/clients
	mkdir -p "$dir"
	if ! cmp -s $from/requirements.txt "$dir/requirements.txt"; then
		say "installing $from/requirements.txt from PyPI into $dir"
		python3 -m venv "$dir/venv"
		"$dir/venv/bin/pip" install -q --disable-pip-version-check -r $from/requirements.txt
		cp $from/requirements.txt "$dir"
	fi
	npm_install $from "$dir"
	npm_install $from/testdata/vite "$dir/vite"
	builtin_root node-22
}

# npm_install FROM DIR installs what FROM/package.json pins, and runs none of its scripts.
npm_install() {
	cmp -s "$1/package.json" "$2/package.json.installed" && return
	say "installing $1/package.json from npm into $2"
	mkdir -p "$2"
	cp "$1/package.json" "$2"
	npm install --prefix "$2" --silent --ignore-scripts --no-package-lock --no-audit --no-fund
	cp "$1/package.json" "$2/package.json.installed"
}

need_python() {
	packages python3=python3
	# Debian keeps the module that puts pip in a venv apart.
	python3 -c 'import ensurepip' 2>/dev/null || packages ensurepip=python3-venv
}

need_node() {
	have node && printf '20.19\n%s\n' "$(node -p process.versions.node)" | sort -C -V && return
	have micromamba || die "missing: Node.js 20.19 or later. Put it on PATH, or install micromamba, which gets it from conda-forge"
	say "installing Node.js $NODE_VERSION from conda-forge into $INGLE_CACHE/bin"
	micromamba create -q -y -p "$INGLE_CACHE/nodejs" -c conda-forge "nodejs=$NODE_VERSION"
	mkdir -p "$INGLE_CACHE/bin"
	ln -sf "$INGLE_CACHE"/nodejs/bin/{node,npm,npx} "$INGLE_CACHE/bin"
}

# The proxies that the broker is measured against. Installing nginx's package would start a service.
need_bench() {
	packages mkfs.xfs=xfsprogs
	need_python
	local root=$INGLE_CACHE/nginx venv=$INGLE_CACHE/mitmproxy package
	if [[ ! -e $root/usr/sbin/nginx ]]; then
		have apt-get || die "missing: nginx with its stream module. Unpack Debian's nginx and libnginx-mod-stream into $root"
		say "unpacking nginx into $root"
		.dev/as-root apt-get update -qq
		mkdir -p "$root"
		(cd "$root" && apt-get download -qq -o APT::Sandbox::User="$(id -un)" libnginx-mod-stream nginx)
		for package in "$root"/*.deb; do dpkg-deb -x "$package" "$root"; done
	fi
	if [[ ! -e $venv/bin/mitmdump ]]; then
		say "installing mitmproxy $MITMPROXY_VERSION from PyPI into $venv"
		python3 -m venv "$venv"
		"$venv/bin/pip" install -q --disable-pip-version-check "mitmproxy==$MITMPROXY_VERSION"
	fi
}

need_dist() { packages dpkg-deb=dpkg zip=zip git=git; }

# Every platform's Go modules, for tests that run Go offline. A build fetches only its own platform's.
need_modules() { go mod download; }

need_gpg() { packages gpg=gpg gpg-agent=gpg-agent; }

need_shellcheck() { packages shellcheck=shellcheck; }

need_firecracker() {
	have firecracker && have jailer && return
	say "installing the pinned Firecracker release into $INGLE_CACHE/bin"
	bin/ingle firecracker install --bin-dir "$INGLE_CACHE/bin"
}

# Targets may run side by side, and neither apt nor the cache can have two writers.
if have flock; then
	mkdir -p "$INGLE_CACHE"
	exec 9<"$INGLE_CACHE"
	flock 9
fi

for need; do
	declare -F "need_$need" >/dev/null || die "$need is not one of: $(compgen -A function need_ | sed 's/^need_//' | xargs)"
	"need_$need"
done
