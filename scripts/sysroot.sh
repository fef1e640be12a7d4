#!/usr/bin/env bash
# Usage: sysroot.sh FOLDER ARCHITECTURE PACKAGE...
# Unpacks Debian's packages of another architecture into FOLDER, with all that they depend on, for a cross-build.
# Nothing is installed, and this machine's package lists stay as they are.
set -euo pipefail
folder=$1 architecture=$2
shift 2
[[ $(cat "$folder/.packages" 2>/dev/null) == "$*" ]] && exit

work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
mkdir -p "$work"/{lists,archives}/partial
touch "$work/status"
apt=(apt-get -qq -o "APT::Architecture=$architecture" -o "APT::Architectures=$architecture"
  -o "Dir::State::Lists=$work/lists" -o "Dir::State::status=$work/status" -o "Dir::Cache=$work"
  -o "APT::Sandbox::User=$(id -un)" -o Debug::NoLocking=true)
"${apt[@]}" update
"${apt[@]}" install -y --download-only --no-install-recommends "$@"

rm -rf "$folder"
mkdir -p "$folder"
for package in "$work"/archives/*.deb; do dpkg-deb --extract "$package" "$folder"; done
echo "$*" >"$folder/.packages"
