#!/bin/sh
# For both package formats. A first install starts the service; an upgrade leaves it on or off as it was.
set -e
getent passwd gpuwitness >/dev/null ||
  useradd --system --user-group --home-dir /var/lib/gpuwitness --shell /usr/sbin/nologin gpuwitness
command -v systemctl >/dev/null || exit 0
booted() { [ -d /run/systemd/system ]; }
if booted; then systemctl daemon-reload; fi
if [ -e /var/lib/gpuwitness-package/enabled ]; then
  if booted; then systemctl try-restart gpuwitness || true; fi
else
  systemctl -q enable gpuwitness || true
  mkdir -p /var/lib/gpuwitness-package && : >/var/lib/gpuwitness-package/enabled
  if booted; then systemctl start gpuwitness || echo "gpuwitness did not start; see journalctl -u gpuwitness" >&2; fi
fi
