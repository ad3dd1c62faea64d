#!/usr/bin/env bash
# Fills an empty directory with what the Docker launcher uses of the official Kafka image:
# sh, Java 21, Kafka's jars in /opt/kafka/libs, a writable /tmp, and the user appuser.
set -euo pipefail
root=$(realpath "${1:?usage: stand-in-files.sh DIRECTORY}")
jdk=${XDG_CACHE_HOME:-$HOME/.cache}/klink/openjdk-21
umask 022

chmod 755 "$root"
mkdir -p "$root"/{bin,etc,opt}
mkdir -m 1777 "$root/tmp"
echo 'appuser:x:1000:1000::/tmp:/bin/sh' >"$root/etc/passwd"
cp /bin/sh "$root/bin/sh"

mvn --quiet --batch-mode --file "$(dirname "$0")/../integration/broker/pom.xml" \
	org.apache.maven.plugins:maven-dependency-plugin:3.11.0:copy-dependencies -DoutputDirectory="$root/opt/kafka/libs"

[[ -x $jdk/bin/jlink ]] || micromamba create --quiet --yes --prefix "$jdk" --channel conda-forge openjdk=21
"$jdk/bin/jlink" --output "$root/opt/java" \
	--add-modules java.se,jdk.crypto.ec,jdk.management,jdk.security.auth,jdk.security.jgss,jdk.unsupported

# The C libraries of sh and Java are this machine's, at the same paths.
ldd "$root/bin/sh" "$root"/opt/java/{bin/java,lib/server/libjvm.so} | grep -o '[[:space:]]/[^ ]*' | grep -vF "$root" |
	sort -u | xargs cp --dereference --parents --target-directory "$root"
