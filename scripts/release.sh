# shellcheck shell=bash
# What image.sh and package.sh know of a release. It does not run the program, which may be for another architecture.
root=$(dirname "$(dirname "$(readlink -f "${BASH_SOURCE[0]}")")")
version=$(sed -n 's/^project(gpuwitness VERSION \([^ ]*\).*/\1/p' "$root/CMakeLists.txt")
SOURCE_DATE_EPOCH=$(git -C "$root" log -1 --format=%ct 2>/dev/null || echo 0)
export version SOURCE_DATE_EPOCH

# Debian's and the kernel's name for the architecture of PROGRAM.
architecture_of() { if [[ $(readelf -h "$1") == *AArch64* ]]; then echo arm64; else echo amd64; fi; }
processor_of() { if [[ $(architecture_of "$1") == arm64 ]]; then echo aarch64; else echo x86_64; fi; }
