#!/usr/bin/env bash
# Runs the benchmarks for `make bench`, which has built them.
# Usage: run.sh PATTERN RUNS DRIVER...
set -euo pipefail
pattern=$1 runs=$2
shift 2

# picked PREFIX prints a pattern for the tests that were asked for and have the prefix.
picked() {
	local names
	names=$(.dev/as-root bin/bench.test -test.list "$pattern" | grep -E "^$1" | paste -sd '|') && echo "^($names)\$"
}

measure() {
	local driver tests kinds=Test failed=0
	for driver; do
		if [[ $driver == qemu ]] || .dev/as-root bin/ingle doctor --vmm firecracker --data-dir /var/tmp; then
			tests=$(picked $kinds) || continue
			INGLE_TEST_VMM=$driver .dev/as-root bin/bench.test -test.v -test.timeout 0 -test.run "$tests" -runs "$runs" || failed=1
			kinds=TestVM # the other rows do not depend on the driver
		elif tests=$(picked TestVM); then
			echo "Firecracker cannot run on this host, so its rows are measured in the KVM lab."
			.dev/as-root bin/lab -run "$tests" -args "-test.timeout=0 -runs=$runs" bin/bench.test || failed=1
		fi
	done
	return $failed
}

measure "$@" 2>&1 | bin/bench-report .bench/results.json
