#!/usr/bin/env bash
# Lints, tests or builds the Python SDK, with tools that it installs in the cache.
set -euo pipefail

sdk=$(cd "$(dirname "$0")" && pwd)
root=$(cd "$sdk/../../.." && pwd)
cache=${INGLE_CACHE:-${XDG_CACHE_HOME:-$HOME/.cache}/ingle}
# Checkouts with other pins, or another Python, get tools of their own.
tools=$cache/python-sdk/$({ cat "$sdk/requirements-dev.txt" && python3 -V; } | cksum | cut -d' ' -f1)
export PIP_DISABLE_PIP_VERSION_CHECK=1 PYTHONDONTWRITEBYTECODE=1 RUFF_NO_CACHE=true

tool() { "$tools/venv/bin/python" -m "$@"; }

# The wheels are kept, so that a build needs no network.
install_tools() {
	[ -e "$tools/installed" ] && return
	echo "Installing the Python SDK's tools in $tools" >&2
	rm -rf "$tools"
	python3 -m venv "$tools/venv" || {
		echo "This needs Python 3.10 or newer, with venv (python3-venv on Debian and Ubuntu)." >&2
		exit 1
	}
	tool pip download -q -d "$tools/wheels" -r "$sdk/requirements-dev.txt"
	tool pip install -q --no-index -f "$tools/wheels" -r "$sdk/requirements-dev.txt"
	touch "$tools/installed"
}

do_generate() { tool generate; }

do_lint() {
	local sources=("$sdk" "$root/appliance/test/clients" "$root/examples")
	tool generate --check
	tool ruff check -q --config pyproject.toml "${sources[@]}"
	tool ruff format -q --check --config pyproject.toml "${sources[@]}"
	tool mypy --cache-dir "$tools/mypy" src generate.py
	for cloud in "$root"/examples/deploy/*/cloud.py; do
		tool mypy --cache-dir "$tools/mypy" "$cloud" "$root/examples/deploy/boot/cloudlib.py"
	done
}

do_test() { tool pytest -q -p no:cacheprovider "$@"; }

# Builds dist/ingle-VERSION-py3-none-any.whl, and installs it in bin/python-sdk.
do_build() {
	local venv=$root/bin/python-sdk
	rm -rf "$venv" "$root"/dist/ingle-*.whl
	mkdir -p "$venv/source"
	cp -r src "$venv/source"
	sed "${VERSION:+s/^version = .*/version = \"$VERSION\"/}" pyproject.toml >"$venv/source/pyproject.toml"
	tool build --wheel --no-isolation --outdir "$root/dist" "$venv/source"
	rm -r "$venv/source"
	python3 -m venv --without-pip "$venv"
	tool pip --python "$venv/bin/python" install -q --no-index -f "$tools/wheels" "$root"/dist/ingle-*.whl pytest
}

case ${1:-} in
generate | lint | test | build)
	install_tools
	cd "$sdk"
	"do_$1" "${@:2}"
	;;
*)
	echo "usage: $0 generate|lint|test|build" >&2
	exit 2
	;;
esac
