#!/bin/sh
# Runs each fuzz target under the given directories, or else in the whole tree, for FUZZTIME.
# Go saves an input that fails in the package's testdata/fuzz, where every later go test runs it.
set -eu
cd "$(dirname "$0")/.."
[ $# -gt 0 ] || set -- .

targets=$(grep -rHo --include='*_test.go' '^func Fuzz[A-Za-z0-9_]*' "$@" | sed 's|/[^/]*:func |:|' | sort)
if [ -z "$targets" ]; then
	echo "there is no fuzz target under $*" >&2
	exit 1
fi

failed=
for target in $targets; do
	echo "== $target"
	# By default, shrinking one new input may take a minute of the run.
	go test -C "${target%:*}" -run '^$' -fuzz "^${target##*:}\$" -fuzztime "${FUZZTIME:-2m}" -fuzzminimizetime 100x ||
		failed="$failed $target"
done
if [ -n "$failed" ]; then
	echo "FAILED:$failed" >&2
	exit 1
fi
