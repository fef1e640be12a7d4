#!/usr/bin/env bash
# Usage: image.sh FOLDER PROGRAM...
# Builds the container image, with no registry, and prints the path of its OCI archive in FOLDER. With a PROGRAM for
# each architecture, it is one image for both.
set -euo pipefail
# shellcheck source=scripts/release.sh
source "$(dirname "$(readlink -f "$0")")/release.sh"
folder=$1
shift
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
umask 022
buildah=(buildah --root "$work/storage" --runroot "$work/run" --storage-driver vfs)
name=localhost/gpuwitness:$version

# gather PROGRAM ROOTFS
gather() {
  local program=$1 rootfs=$2 file sysroot libraries loader=/lib64/ld-linux-x86-64.so.2
  install -D "$program" "$rootfs/usr/local/bin/gpuwitness"
  install -D -m 644 "$root/LICENSE" "$rootfs/usr/share/doc/gpuwitness/LICENSE"
  "$root/scripts/licences.sh" "$(dirname "$program")" "$rootfs/usr/share/doc/gpuwitness/third-party"
  install -d "$rootfs/usr/bin" "$rootfs/var/lib/gpuwitness"
  install -d -m 1777 "$rootfs/tmp"
  # NVIDIA's runtime chooses the folder for its libraries by debian_version.
  for file in /etc/ssl/certs/ca-certificates.crt /etc/debian_version /usr/share/doc/{libc6,ca-certificates,tzdata}/copyright; do
    install -D -m 644 "$file" "$rootfs$file"
  done
  cp -r /usr/share/zoneinfo "$rootfs/usr/share/" # for --timezone

  sysroot=$(dirname "$program")/sysroot # only a cross-build has one
  [[ -d $sysroot ]] || sysroot=
  libraries=/lib/$(processor_of "$program")-linux-gnu
  [[ -e $sysroot$libraries/libc.so.6 ]] || sysroot+=/usr # Debian 13 has moved them
  for file in libc.so.6 libm.so.6 libdl.so.2 libpthread.so.0 librt.so.1; do
    install -D "$sysroot$libraries/$file" "$rootfs/usr$libraries/$file"
  done
  [[ $(architecture_of "$program") == arm64 ]] && loader=/lib/ld-linux-aarch64.so.1
  install -D "$sysroot$libraries/${loader##*/}" "$rootfs$loader"
}

if (($# == 1)); then
  archive=$folder/gpuwitness-$version-$(architecture_of "$1").oci.tar
  naming=--tag push=(push)
else
  archive=$folder/gpuwitness-$version-multiarch.oci.tar
  naming=--manifest push=(manifest push --all)
fi
for program; do
  context=$work/$(architecture_of "$program")
  gather "$program" "$context/rootfs"
  "${buildah[@]}" bud --quiet --isolation chroot --pull-never --timestamp "$SOURCE_DATE_EPOCH" \
    --platform "linux/$(architecture_of "$program")" -f "$root/deploy/Containerfile" $naming "$name" "$context" >/dev/null
done
mkdir -p "$folder"
rm -f "$archive"
"${buildah[@]}" "${push[@]}" --quiet "$name" "oci-archive:$archive:$name"
echo "$archive"
