#!/usr/bin/env bash
# Completes some command lines in a real bash, with the line that docs/installing.md gives for ~/.bashrc.
cd "$(dirname "$0")/.." || exit

library=/usr/share/bash-completion/bash_completion
if [[ ! -r $library ]]; then
	echo "SKIPPED completion in a real bash: $library is missing" | tee -a "${KLINK_SKIP_LOG:-/dev/null}" >&2
	[[ ${CI:-} != true ]]
	exit
fi

bin=$(mktemp -d) || exit
trap 'rm -r "$bin"' EXIT
go build -ldflags=-s -o "$bin" ./cmd/klink || exit
PATH=$bin:$PATH
# shellcheck source=/dev/null
. "$library"
eval "$(klink completion bash)"
handler=$(complete -p klink | sed 's/.* -F \([^ ]*\) .*/\1/')

# expect LINE OFFERS simulates a Tab at the end of LINE, and fails unless the completions are OFFERS.
expect() {
	COMP_LINE=$1 COMP_POINT=${#1} COMPREPLY=()
	read -ra COMP_WORDS <<<"${1//=/ = }" # Readline makes a word of each =.
	COMP_CWORD=$((${#COMP_WORDS[@]} - 1))
	"$handler" 2>/dev/null # compopt complains outside a terminal.
	if [[ ${COMPREPLY[*]} != "$2" ]]; then
		echo "bash completes '$1' with '${COMPREPLY[*]}', not '$2'" >&2
		exit 1
	fi
}

echo "== completion in bash $BASH_VERSION"
expect 'klink prob' probe
expect 'klink probe --js' --json
expect 'klink probe -X security.p' security.protocol=
expect 'klink probe -X sasl.mechanism=SC' 'SCRAM-SHA-256 SCRAM-SHA-512'
expect 'klink demo --serve doc' docs
