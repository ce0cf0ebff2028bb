#!/usr/bin/env bash
# Checks the console's types and lints it, with the TypeScript SDK's pinned tools.
set -euo pipefail

cd "$(dirname "${BASH_SOURCE[0]}")"
sdk=../../sdk/typescript

./vendor.sh
[[ -x $sdk/node_modules/.bin/tsc ]] || "$sdk/check.sh" build >/dev/null
ln -sfn "$sdk/node_modules" node_modules
node_modules/.bin/tsc -p .
node_modules/.bin/eslint --config eslint.config.mjs --max-warnings 0 static/js
