#!/usr/bin/env bash
# Unpacks NVIDIA's real nvidia-smi, releases 470 and 535, from Debian's non-free into the cache, for the tests to run
# over tests/tools/stub_nvml. Nothing is installed, and this machine's package sources stay as they are.
set -euo pipefail
cache=${XDG_CACHE_HOME:-$HOME/.cache}/gpuwitness/nvidia-smi
[[ -e $cache/470/nvidia-smi && -e $cache/535/nvidia-smi ]] && exit

work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
"$(dirname "$0")/download-debs.sh" "$work" "bookworm non-free" nvidia-smi nvidia-tesla-470-smi
cd "$work"

for package in *.deb; do
  version=$(dpkg-deb --field "$package" Version)
  version=${version%%-*}
  folder=$cache/${version%%.*}
  dpkg-deb --extract "$package" "$version"
  mkdir -p "$folder"
  echo "$version" >"$folder/version"
  cp "$version"/usr/lib/nvidia/*/nvidia-smi "$folder/"
done
