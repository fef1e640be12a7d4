#!/bin/sh
# The ledger and its user stay, even on a purge: it may hold the only record of an open fault.
set -e
case $1 in remove | 0) ;; *) exit 0 ;; esac # an upgrade
rm -rf /var/lib/gpuwitness-package
command -v systemctl >/dev/null || exit 0
if [ -d /run/systemd/system ]; then systemctl stop gpuwitness || true; fi
systemctl -q disable gpuwitness || true
