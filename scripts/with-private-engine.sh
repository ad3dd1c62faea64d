#!/usr/bin/env bash
# Starts a private Docker engine, and runs a command that uses it. It needs root on Debian. The engine and the command
# share new network and mount namespaces, so they cannot change this machine's network or download anything.
set -euo pipefail
programs=${XDG_CACHE_HOME:-$HOME/.cache}/klink/docker-engine

if [[ ${1:-} != --inside ]]; then
	work=$(mktemp -d)
	trap 'rm -rf "$work"' EXIT
	if [[ ! -d $programs ]]; then
		# The packages are only unpacked, because installing them would start a service. Debian 13 has the client in
		# docker-cli.
		(cd "$work" &&
			apt-get download --quiet '?or(?exact-name(docker.io),?exact-name(docker-cli))' containerd runc tini)
		for package in "$work"/*.deb; do dpkg --extract "$package" "$work/programs"; done
		mkdir -p "$(dirname "$programs")"
		mv "$work/programs" "$programs"
	fi
	unshare --net --mount bash "$0" --inside "$work" "$@"
	exit
fi

work=$2
shift 2
cgroup=klink-engine-$$
export PATH=$programs/usr/bin:$programs/usr/sbin:$PATH DOCKER_HOST=unix://$work/docker.sock
unset DOCKER_CONTEXT DOCKER_TLS_VERIFY

ip link set lo up
mount -t tmpfs tmpfs /run
# The engine also writes /etc/docker and /opt/containerd. Overlays keep that in $work.
for dir in /etc /opt; do
	mkdir -p "$work$dir"/{upper,work}
	mount -t overlay overlay -o "lowerdir=$dir,upperdir=$work$dir/upper,workdir=$work$dir/work" "$dir"
done

echo '{}' >"$work/daemon.json"
dockerd --config-file "$work/daemon.json" --host "$DOCKER_HOST" --data-root "$work/data" --exec-root "$work/exec" \
	--iptables=false --ip-masq=false --exec-opt native.cgroupdriver=cgroupfs --cgroup-parent "/$cgroup" \
	--init-path "$programs/usr/bin/tini-static" &>"$work/log" &
engine=$!
stop() {
	kill "$engine" && wait "$engine" || tail "$work/log" >&2
	find /sys/fs/cgroup -maxdepth 2 -depth -type d -name "$cgroup" -delete
}
trap stop EXIT

until docker info &>/dev/null; do
	if ! kill -0 "$engine" 2>/dev/null || ((SECONDS > 120)); then
		echo "the private Docker engine did not start" >&2
		exit 1
	fi
	sleep 0.2
done
"$@"
