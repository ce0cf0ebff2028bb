#!/usr/bin/env bash
# Installs the tree that it is in. It keeps to what macOS's Bash 3 has.
set -euo pipefail
umask 022

usage() {
	cat <<-'EOM'
		Usage: install.sh [--prefix DIR] [--destdir DIR] [--uninstall]

		  --prefix DIR    where Ingle goes: /usr/local for root, and otherwise ~/.local
		  --destdir DIR   write everything below DIR, and nothing to a home, as for an image
		  --uninstall     remove the programs and the provider; settings and data stay
	EOM
}

die() { echo "install.sh: $*" >&2; exit 1; }

tree=$(cd "$(dirname "$0")" && pwd)
provider=terraform.local/ingle/ingle
unit=lib/systemd/system/ingle.service
# All that an install puts under the prefix, but the unit and the settings.
contents=(
	bin/ingle lib/ingle share/doc/ingle "share/terraform/plugins/$provider"
	share/bash-completion/completions/ingle share/zsh/site-functions/_ingle share/fish/vendor_completions.d/ingle.fish
)

# as_user runs a command as whoever ran this script, through sudo or not.
as_user() {
	if [[ $EUID != 0 || ${SUDO_UID:-0} == 0 ]]; then
		"$@"
	elif command -v setpriv >/dev/null; then
		setpriv --reuid "$SUDO_UID" --regid "$SUDO_GID" --init-groups env -u HOME "$@"
	else
		sudo -u "#$SUDO_UID" env -u HOME "$@"
	fi
}

# put MODE FILE [WRAPPER] replaces a file with standard input by a rename, so that a running program is unharmed.
put() {
	# shellcheck disable=SC2016 # the inner shell expands these
	${3:-command} sh -c 'umask 022; mkdir -p "${2%/*}" && cat >"$2.partial" && chmod "$1" "$2.partial" && mv -f "$2.partial" "$2"' sh "$1" "$2" ||
		die "cannot write $2; choose another --prefix, or use sudo"
}

# copy FROM TO [WRAPPER] copies a file or a directory's files.
copy() {
	local file mode
	while IFS= read -r file; do
		mode=644
		[[ ! -x $file ]] || mode=755
		put $mode "$2${file#"$1"}" "${3:-}" <"$file"
	done < <(find "$1" -type f)
}

# serving prints the IDs of the appliances that run from the prefix.
serving() {
	local file
	[[ -z $destdir ]] || return 0
	while read -r file; do
		case $(readlink "${file%/*}/exe" || true) in
		"$prefix/bin/ingle" | "$prefix/bin/ingle (deleted)") basename "${file%/*}" ;;
		esac
	done < <(grep -slzx serve /proc/[0-9]*/cmdline)
}

install_service() {
	local flag=
	[[ $config == /etc/* ]] || flag=" --config \"$config\""
	sed -e "s|/usr/bin/ingle serve|&$flag|" -e "s|/usr/bin/ingle|\"$prefix/bin/ingle\"|" "$tree/$unit" | put 644 "$destdir$prefix/$unit"
	echo "Installed the systemd unit $destdir$prefix/$unit."
	if [[ -e $destdir$config ]]; then
		echo "Kept your settings in $destdir$config."
	else
		put 644 "$destdir$config" <"$tree/etc/ingle/ingle.yaml"
		echo "Wrote the settings to $destdir$config."
	fi
}

install_provider() {
	local from=$tree/share/terraform/plugins/$provider file changed=
	while IFS= read -r file; do
		if [[ -e $plugins${file#"$from"} ]] && ! cmp -s "$file" "$plugins${file#"$from"}"; then changed=yes; fi
	done < <(find "$from" -type f)
	if [[ ! -e $home/.terraform.d && -d ${XDG_CONFIG_HOME:-/nonexistent}/opentofu ]]; then
		echo "OpenTofu prefers $home/.terraform.d to $XDG_CONFIG_HOME/opentofu: move credentials.tfrc.json there, if you have one."
	fi
	copy "$from" "$plugins" as_user
	echo "Installed the provider $provider in $plugins, where Terraform and OpenTofu look."
	[[ -z $changed ]] || cat <<-EOM
		It replaced another build of the same version, whose checksum is in lock files.
		In each configuration, delete this provider's block from .terraform.lock.hcl, and run init.
	EOM
}

next_steps() {
	local ingle flag='' name=ingle
	ingle=$(printf %q "$prefix/bin/ingle")
	[[ :$PATH: == *":$prefix/bin:"* ]] || echo "Add $prefix/bin to your PATH."
	if [[ ! -d $tree/lib/ingle ]]; then
		echo "To use an appliance, set INGLE_ENDPOINT, INGLE_API_KEY and INGLE_CA_FILE, and run: ingle status"
	elif [[ $(serving) ]]; then
		echo "The appliance runs the old program until you restart it, which leaves its sandboxes running:"
		echo "  sudo systemctl daemon-reload && sudo systemctl restart ingle"
	elif [[ $service ]]; then
		[[ $config == /etc/* ]] || flag=$(printf ' --config %q' "$config") name=$(printf %q "$prefix/$unit")
		echo "To run an appliance here:"
		printf '  sudo %s\n' "$ingle firecracker install" "$ingle doctor$flag" "systemctl enable --now $name"
	else
		echo "To try an appliance here, which emulates VMs if it cannot use Firecracker:"
		printf '  sudo %s\n' "$ingle doctor" "$ingle serve"
	fi
	echo "An example to apply is in $prefix/share/doc/ingle/examples/quickstart."
}

install() {
	local path version
	version=$("$tree/bin/ingle" --version) || die "$tree/bin/ingle does not run here; unpack the whole tarball on x86_64 Linux, where programs may run"
	# Root must not be told to run, at every boot, what another user can change.
	service=
	[[ ! -f $tree/$unit || $EUID != 0 && -z $destdir ]] || service=yes
	[[ -z $service || $prefix != *[\"\'\\%\$\&\|[:cntrl:]]* ]] || die "a systemd unit cannot name $prefix; choose a prefix with no quotes and none of \\ % \$ & |"

	for path in "${contents[@]}"; do
		[[ ! -e $tree/$path ]] || copy "$tree/$path" "$destdir$prefix/$path"
	done
	put 755 "$destdir$prefix/lib/ingle/install.sh" <"$0"
	echo "Installed ${version/ version/} under $destdir$prefix."
	[[ -z $service ]] || install_service
	[[ -z $destdir ]] || return 0
	install_provider
	next_steps
}

uninstall() {
	local path pids
	pids=$(serving)
	[[ -z $pids ]] || die "the appliance is running, as process $pids. Pause or delete its sandboxes, whose VMs would run on without it, and then stop it: systemctl disable --now ingle"
	if [[ -e $destdir$prefix/lib/ingle/install.sh ]]; then
		for path in "${contents[@]}" "$unit"; do rm -rf "${destdir}${prefix:?}/$path"; done
		echo "Removed Ingle from $destdir$prefix."
	else
		die "this script has installed nothing under $destdir$prefix; name the prefix that it was given"
	fi
	if [[ -z $destdir ]]; then
		as_user rm -rf "$plugins"
		echo "Removed the provider from $plugins."
	fi
	for path in "$destdir$config" "$destdir/var/lib/ingle"; do
		[[ ! -e $path ]] || echo "Kept $path."
	done
}

action=install prefix='' destdir=''
while (($#)); do
	case $1 in
	--prefix=* | --destdir=*) set -- "${1%%=*}" "${1#*=}" "${@:2}"; continue ;;
	--prefix) prefix=${2:?--prefix needs a directory}; shift ;;
	--destdir) destdir=${2:?--destdir needs a directory}; shift ;;
	--uninstall) action=uninstall ;;
	-h | --help) usage; exit ;;
	*) usage >&2; die "$1 is not an option" ;;
	esac
	shift
done

# With no HOME, Bash asks the password database.
home=$(as_user bash -c 'echo ~')
plugins=$home/.terraform.d/plugins/$provider
if [[ -z $prefix ]]; then
	if [[ $tree == */lib/ingle && -z $destdir ]]; then
		prefix=${tree%/lib/ingle}
	elif [[ $EUID == 0 || $destdir ]]; then
		prefix=/usr/local
	else
		prefix=$home/.local
	fi
fi
[[ $prefix != \~/* ]] || prefix=$home${prefix#\~}
prefix=${prefix%/}
[[ $prefix == /?* ]] || die "the prefix must be an absolute path below /, such as /usr/local"
if dpkg-query -S "$destdir$prefix/bin/ingle" >/dev/null 2>&1; then
	die "$prefix/bin/ingle belongs to a Debian package; upgrade or remove it with apt"
fi
case $prefix in
/usr | /usr/local) config=/etc/ingle/ingle.yaml ;;
*) config=$prefix/etc/ingle/ingle.yaml ;;
esac
"$action"
