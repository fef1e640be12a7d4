#!/usr/bin/env bash
# Usage: image.sh PROGRAM FOLDER
# Builds the container image of PROGRAM, with no registry, and prints the path of its OCI archive in FOLDER.
set -euo pipefail
root=$(dirname "$(dirname "$(readlink -f "$0")")")
program=$1 folder=$2
version=$("$program" --version | cut -d' ' -f2)
archive=$folder/gpuwitness-$version-$(dpkg --print-architecture).oci.tar
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
umask 022
rootfs=$work/context/rootfs

install -D -s "$program" "$rootfs/usr/local/bin/gpuwitness"
install -D -m 644 "$root/LICENSE" "$rootfs/usr/share/doc/gpuwitness/LICENSE"
"$root/scripts/licences.sh" "$(dirname "$program")" "$rootfs/usr/share/doc/gpuwitness/third-party"
install -d "$rootfs/usr/bin" "$rootfs/var/lib/gpuwitness"
install -d -m 1777 "$rootfs/tmp"
# NVIDIA's runtime chooses the folder for its libraries by debian_version.
for file in /etc/ssl/certs/ca-certificates.crt /etc/debian_version /usr/share/doc/{libc6,ca-certificates,tzdata}/copyright; do
  install -D -m 644 "$file" "$rootfs$file"
done
cp -r /usr/share/zoneinfo "$rootfs/usr/share/" # for --timezone
libraries=/usr/lib/$(gcc -print-multiarch)
for library in libc.so.6 libm.so.6 libdl.so.2 libpthread.so.0 librt.so.1; do
  install -D "$libraries/$library" "$rootfs$libraries/$library"
done
loader=$(readelf -l /bin/sh | sed -n 's/.*interpreter: \(.*\)]/\1/p')
install -D "$loader" "$rootfs$loader"

mkdir -p "$folder"
rm -f "$archive"
buildah=(buildah --root "$work/storage" --runroot "$work/run" --storage-driver vfs)
name=localhost/gpuwitness:$version
"${buildah[@]}" bud --quiet --isolation chroot --pull-never --timestamp "$(git -C "$root" log -1 --format=%ct 2>/dev/null || echo 0)" \
  -f "$root/deploy/Containerfile" -t "$name" "$work/context" >/dev/null
"${buildah[@]}" push --quiet "$name" "oci-archive:$archive:$name"
echo "$archive"
