#!/usr/bin/env bash
# In the guest: installs the unpacked tarball ./local, and runs its unit under systemd, as the first process of a namespace.
set -euo pipefail
[[ -e /proc/kprint || $$ == 1 ]] || { echo "run this only inside guest.sh" >&2; exit 1; }
if (($$ != 1)); then
  mount -t tmpfs tmpfs /usr/local
  cp -r local/. /usr/local
  install -D -m 644 /usr/local/share/doc/gpuwitness/config.yaml /etc/gpuwitness/config.yaml
  systemd-sysusers /usr/local/lib/sysusers.d/gpuwitness.conf
  [[ -z $(systemd-analyze verify --man=no gpuwitness.service 2>&1 | tee /dev/stderr) ]] && echo verified
  mkdir -p /usr/local/units/gpuwitness.service.d /sys/fs/cgroup /var/tmp
  printf '[Unit]\nDefaultDependencies=no\n' | tee /usr/local/units/{sysinit,basic}.target >/dev/null
  printf '[Service]\nStandardOutput=append:/var/tmp/said\n' >/usr/local/units/gpuwitness.service.d/lab.conf
  mountpoint -q /sys/fs/cgroup || mount -t cgroup2 none /sys/fs/cgroup
  echo 1 >/proc/sys/kernel/dmesg_restrict
  unshare -pf --mount-proc "$0" >/run/manager 2>&1 &
  trap 'dmesg | tail -8; cat /run/manager /var/tmp/said' EXIT
  until manager=$(cat /proc/$!/task/$!/children) && [[ $manager ]]; do sleep 1; done
  inside() { nsenter -p -m -t "${manager% }" "$@"; }
  await() {
    for _ in {1..60}; do
      "$@" && return
      sleep 1
    done
    return 1
  }
  main_pid() { inside systemctl show -P MainPID gpuwitness; }
  shows_fault() { { /usr/local/bin/gpuwitness status || true; } | grep 'Xid 79 on'; }
  await inside systemctl -q is-active gpuwitness
  first=$(main_pid)
  echo "User: $(inside stat -c %U "/proc/$first")"
  inside grep -E 'CapEff|Seccomp:' "/proc/$first/status"
  echo '<3>NVRM: Xid (PCI:0000:01:00): 79, GPU has fallen off the bus.' >/proc/kprint
  await shows_fault
  inside systemctl restart gpuwitness
  [[ $(main_pid) != "$first" ]] && echo "restarted with $(shows_fault)"
  exit
fi
exec env container=lab SYSTEMD_UNIT_PATH=/usr/local/units:/usr/local/lib/systemd/system /usr/lib/systemd/systemd --system \
  --unit=gpuwitness.service --log-target=kmsg
