#!/usr/bin/env bash
# Lints, tests or builds the TypeScript SDK, after installing the pinned tools.
# Usage: check.sh lint|test|build
set -euo pipefail

sdk=$(cd "$(dirname "${BASH_SOURCE[0]}")" && pwd)
root=$(cd "$sdk/../../.." && pwd)
cache=${INGLE_CACHE:-${XDG_CACHE_HOME:-$HOME/.cache}/ingle}
export PATH=$sdk/node_modules/.bin:$PATH
export npm_config_audit=false npm_config_fund=false npm_config_update_notifier=false npm_config_loglevel=warn

die() { echo "check.sh: $*" >&2; exit 1; }

# The tools live in the cache, behind a symlink, because some npm packages hold
# files that `go list ./...` and `terraform fmt -recursive` would find.
install_tools() {
	command -v npm >/dev/null || die "npm is missing; install Node.js 20.19 or later"
	local tools partial
	tools=$cache/typescript/$(sha256sum <"$sdk/package-lock.json" | cut -c1-16)
	if [[ ! -d $tools ]]; then
		echo "check.sh: installing the pinned tools into $tools" >&2
		mkdir -p "$cache/typescript"
		partial=$(mktemp -d "$tools.XXXXXX")
		cp "$sdk"/{package.json,package-lock.json} "$partial"
		(cd "$partial" && npm ci --ignore-scripts --include=dev --loglevel=error) || { rm -rf "$partial"; exit 1; }
		chmod 755 "$partial"
		mv -T "$partial" "$tools" 2>/dev/null || rm -rf "$partial" # another checkout was first
	fi
	if [[ $(readlink "$sdk/node_modules") != "$tools/node_modules" ]]; then
		rm -rf "$sdk/node_modules"
		ln -s "$tools/node_modules" "$sdk/node_modules"
	fi
}

compile() {
	local built=$sdk/build/index.js
	[[ -f $built && -z $(find "$sdk"/{src,tsconfig.json,package-lock.json} -newer "$built") ]] && return
	rm -rf "$sdk/build"
	tsc -p "$sdk"
}

do_lint() {
	! grep -q '"resolved"' "$sdk/package-lock.json" || die "package-lock.json names a registry; run npm install --package-lock-only beside it"
	tsc -p "$sdk" --noEmit
	cd "$root"
	eslint --config "$sdk/eslint.config.js" --max-warnings 0 .
}

do_test() {
	compile
	node --test --test-timeout=120000 --test-reporter=spec "$sdk"/test/*.test.js
}

# Packs dist/ingle-sh-sdk-VERSION.tgz, and installs it in bin/typescript-sdk.
do_build() {
	compile
	local app=$root/bin/typescript-sdk tarball
	rm -rf "$app" "$root"/dist/ingle-sh-sdk-*.tgz
	mkdir -p "$app/package" "$root/dist"
	cp -r "$sdk"/{build,package.json} "$app/package"
	cp "$root/docs/sdk-typescript.md" "$app/package/README.md"
	cd "$app/package"
	npm pkg delete devDependencies
	[[ -z ${VERSION:-} ]] || npm pkg set "version=$VERSION"
	tarball=$(npm pack --pack-destination "$root/dist")
	cd "$app"
	rm -r package
	echo '{"private": true, "type": "module"}' >package.json
	npm install --offline --no-package-lock "$root/dist/$tarball"
}

case ${1:-} in
lint | test | build) install_tools; "do_$1" ;;
*) die "usage: check.sh lint|test|build" ;;
esac
