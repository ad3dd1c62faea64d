#!/usr/bin/env bash
# Runs a command with a Wine prefix of its own, in which Go programs for Windows work. The prefix is removed afterwards.
# $KLINK_WINE_OVERLAY is a file for the -overlay flag of `go test`.
set -euo pipefail

has() { command -v "$1" >/dev/null; }
skip() {
	echo "SKIPPED every test under Wine: $1" | tee -a "${KLINK_SKIP_LOG:-/dev/null}" >&2
	[[ ${CI:-} != true ]] || exit 1
	exit 0
}

[[ $(uname -sm) == "Linux x86_64" ]] || skip "they need Linux on x86-64"
{ has wine && has wineserver; } || skip "Wine is not installed"
[[ $(ld -V 2>/dev/null) == *i386pep* ]] || skip "they need GNU ld, to link a DLL"

work=$(mktemp -d)
export WINEPREFIX=$work/prefix WINEDEBUG=-all WINEDLLOVERRIDES="mscoree,mshtml,winemenubuilder.exe=" LC_ALL=C.UTF-8
unset DISPLAY WAYLAND_DISPLAY
mkdir "$WINEPREFIX"
# Each prefix has a server of its own, so this ends only the programs that were started here.
trap 'wineserver -k || true; wineserver -w; rm -rf "$work"' EXIT
# Start Wine's services now, and keep them running. If a test started them, they would hold its output open, and `go
# test` would wait for them.
wineserver -p
wine wineboot --init &>"$work/boot.log" || { cat "$work/boot.log" >&2; exit 1; }

# Go's runtime takes its random numbers from a DLL that Wine 8 lacks. This one forwards to an older function.
dll=$WINEPREFIX/drive_c/windows/system32/bcryptprimitives.dll
if [[ ! -e $dll ]]; then
	printf 'LIBRARY bcryptprimitives.dll\nEXPORTS\nProcessPrng = advapi32.SystemFunction036\n' >"$work/random.def"
	ld -m i386pep --shared -e 0 -o "$dll" "$work/random.def"
fi

# Two files of Go's library are changed for the tests alone.
source=$(go env GOROOT)/src
files=$source/internal/syscall/windows/at_windows.go sockets=$source/net/fd_windows.go
# os.RemoveAll fails under Wine 8, and with it t.TempDir. Go has a switch for the older way to delete a file.
sed 's/^var TestDeleteatFallback bool$/& = true/' "$files" >"$work/files.go"
# Go opens no UDP socket without an option that Wine 8 lacks. The tests of Kerberos need one.
sed 's/windows\.SIO_UDP_NETRESET/syscall.SIO_UDP_CONNRESET/' "$sockets" >"$work/sockets.go"
export KLINK_WINE_OVERLAY=$work/overlay.json
printf '{"Replace": {"%s": "%s", "%s": "%s"}}\n' "$files" "$work/files.go" "$sockets" "$work/sockets.go" \
	>"$KLINK_WINE_OVERLAY"

echo "== under $(wine --version 2>/dev/null)"
"$@"
