#!/bin/sh
# Validates integration/compose.yaml, which needs Docker Compose but no running engine.
set -eu
cd "$(dirname "$0")/../integration"

if docker compose version >/dev/null 2>&1; then
	set -- docker compose
elif docker-compose version >/dev/null 2>&1; then
	set -- docker-compose
elif [ "${CI:-}" = true ]; then
	echo "Docker Compose is not installed, and CI must validate compose.yaml" >&2
	exit 1
else
	echo "SKIPPED the validation of compose.yaml: Docker Compose is not installed" |
		tee -a "${KLINK_SKIP_LOG:-/dev/null}" >&2
	exit 0
fi

echo "== integration: $* config -q"
KLINK_BROKER_DIR=$PWD KLINK_BROKER_PORTS=20000-20007 "$@" --file compose.yaml config -q
