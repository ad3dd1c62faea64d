#!/usr/bin/env bash
# Runs a command with the Docker launcher. It uses your engine and the official Kafka image where it can.
# Otherwise it builds a stand-in image, and starts a private engine if none answers.
set -euo pipefail
scripts=$(dirname "$0")
cache=${XDG_CACHE_HOME:-$HOME/.cache}/klink
official=$(grep -o 'apache/kafka:[0-9.]*' "$scripts/../integration/compose.yaml")
export KLINK_LAUNCHER=docker

has() { command -v "$1" >/dev/null; }
note() { echo "$1" | tee -a "${KLINK_SKIP_LOG:-/dev/null}" >&2; }
skip() {
	note "SKIPPED every test with Kafka in Docker: $1"
	[[ ${CI:-} != true ]] || exit 1
	exit 0
}

export PATH=$PATH:$cache/docker-compose/bin
if ! has docker-compose && ! docker compose version &>/dev/null; then
	has micromamba || skip "Docker Compose is not installed"
	micromamba create --quiet --yes --prefix "$cache/docker-compose" --channel conda-forge docker-compose
fi

engine=(env)
if ! docker info &>/dev/null; then
	{ ((EUID == 0)) && has apt-get && has ip && unshare --net --mount true; } ||
		skip "no engine answers, and a private one needs root, apt-get, ip and unshare"
	engine=(bash "$scripts/with-private-engine.sh")
elif docker image inspect "$official" &>/dev/null || docker pull "$official"; then
	echo "== Kafka in Docker, from $official"
	KLINK_KAFKA_IMAGE=$official exec "$@"
fi

{ [[ $OSTYPE == linux* ]] && has micromamba && has mvn; } ||
	skip "$official is not available, and a stand-in needs Linux, micromamba and Maven"
note "NOT RUN: the image $official. The Docker tests use a stand-in."
files=$(mktemp -d)
trap 'rm -rf "$files"' EXIT
bash "$scripts/stand-in-files.sh" "$files"

export KLINK_KAFKA_IMAGE=klink-kafka-stand-in:$$
# shellcheck disable=SC2016 # The inner shell, which can reach the engine, expands these.
"${engine[@]}" bash -euo pipefail -c '
	tar -c -C "$0" . |
		docker import --change "USER appuser" --change "ENV PATH=/bin:/opt/java/bin" - "$KLINK_KAFKA_IMAGE" >/dev/null
	trap "docker image rm $KLINK_KAFKA_IMAGE >/dev/null" EXIT
	"$@"' "$files" "$@"
