#!/usr/bin/env bash
# Unpacks NVIDIA's real nvidia-smi, releases 470 and 535, from Debian's non-free into the cache, for the tests to run
# over tests/tools/stub_nvml. Nothing is installed, and this machine's package sources stay as they are.
set -euo pipefail
cache=${XDG_CACHE_HOME:-$HOME/.cache}/gpuwitness/nvidia-smi
[[ -e $cache/470/nvidia-smi && -e $cache/535/nvidia-smi ]] && exit

work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
cd "$work"
mkdir -p lists/partial
echo "deb [signed-by=/usr/share/keyrings/debian-archive-keyring.gpg] ${DEBIAN_MIRROR:-http://deb.debian.org/debian}" \
  "bookworm non-free" >sources.list
apt=(apt-get -qq -o "Dir::Etc::SourceList=$work/sources.list" -o Dir::Etc::SourceParts=/dev/null
  -o "Dir::State::Lists=$work/lists" -o "Dir::Cache=$work" -o "APT::Sandbox::User=$(id -un)")
"${apt[@]}" update
"${apt[@]}" download nvidia-smi nvidia-tesla-470-smi

for package in *.deb; do
  version=$(dpkg-deb --field "$package" Version)
  version=${version%%-*}
  folder=$cache/${version%%.*}
  dpkg-deb --extract "$package" "$version"
  mkdir -p "$folder"
  echo "$version" >"$folder/version"
  cp "$version"/usr/lib/nvidia/*/nvidia-smi "$folder/"
done
