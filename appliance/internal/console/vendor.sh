#!/usr/bin/env bash
# Fetches the libraries that the console embeds.
set -euo pipefail
