#!/usr/bin/env bash
# Usage: licences.sh BUILD_FOLDER FOLDER
# Copies the licences of all that is inside the program: each library on its link line, and what comes as headers.
set -euo pipefail
build=$1 folder=$2
link=$(ninja -C "$build" -t commands gpuwitness | tail -1)
files=(/usr/include/{boost/version.hpp,fmt/core.h,nlohmann/json.hpp,tl/expected.hpp,utf8cpp/utf8.h,CLI/CLI.hpp}
  /usr/share/javascript/chart.js/chart.min.js)
for library in c stdc++ gcc $(grep -oP ' -l\K\S+' <<<"$link" | sort -u); do
  files+=("$(readlink -f "$(g++ -print-file-name="lib$library.a")")")
done
mkdir -p "$folder"
dpkg -S "${files[@]}" | cut -d: -f1 | sort -u | while read -r package; do
  install -m 644 "/usr/share/doc/$package/copyright" "$folder/$package.txt"
done
# Debian's files refer to these for the full texts.
cp -rL /usr/share/common-licenses "$folder/"
