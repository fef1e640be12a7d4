#!/usr/bin/env bash
# Run a command on a real, throwaway one-node Kubernetes cluster: etcd, kube-apiserver,
# kube-controller-manager, kube-scheduler, kubelet, containerd and runc.
#
# Usage (as root): cluster.sh [--guest] [--logs DIR] [--] COMMAND [ARG...]    e.g. cluster.sh bash
#                  cluster.sh --prepare                                       only fill the cache; prints helm's folder
#
# COMMAND runs on the node "lab" once it is Ready, in the current directory, with kubectl and
# helm on PATH and KUBECONFIG set. When it ends, everything goes, and its status is returned.
#   https://127.0.0.1:443                the API server (CA /run/lab/tls.crt, token /run/lab/token)
#   /var/lib/kubelet/device-plugins/     the real kubelet's sockets, at their usual paths
#   /var/lib/kubelet/pod-resources/
#   /run/lab/log/                        every component's log (--logs DIR keeps a copy)
#   localhost/busybox:lab                an image that is already loaded
#   lab-import FILE.tar                  load an image made by image.sh
#   lab-stop NAME, lab-start NAME        kubelet, kube-apiserver, ...: restart or outage tests
# Extra flags: LAB_KUBELET_ARGS, LAB_APISERVER_ARGS, LAB_CONTROLLER_ARGS, LAB_SCHEDULER_ARGS.
#
# A kubelet changes sysctls and cgroups, so this one is kept from the machine's: it has its own
# user (root there is uid 1000000 here), mount, PID, network, IPC and UTS namespaces;
# /proc/sys and /sys/fs/cgroup are read-only; /dev, /run, /var/lib and /var/log are private, and
# /dev/kmsg is an empty plain file. No network leads out. Clusters can run side by side.
# --guest runs it all inside guest.sh instead: many times slower, but with a real /dev/kmsg,
# real cgroups and real root (--logs must then be under the current directory).
# Needs Debian and micromamba. Cache: ${XDG_CACHE_HOME:-$HOME/.cache}/gpuwitness-lab/cluster
set -euo pipefail
self=$(readlink -f "$0")
cache=${XDG_CACHE_HOME:-$HOME/.cache}/gpuwitness-lab/cluster
lab=/run/lab base_id=1000000 confined=true
[[ -e /proc/kprint ]] && base_id=0 confined=false # inside guest.sh: the kernel is a throwaway
export PATH=$lab/bin:$lab/cache/k8s/bin:$lab/cache/debs/usr/bin:$lab/cache/debs/usr/sbin:$PATH:/usr/sbin:/sbin

prepare() {
  local p missing=() downloads
  for p in ip:iproute2 openssl:openssl busybox:busybox-static; do
    command -v "${p%:*}" >/dev/null || missing+=("${p#*:}")
  done
  [[ -e $cache/ready-with-cdi && ${#missing[@]} == 0 ]] && return
  command -v micromamba >/dev/null ||
    { echo "cluster.sh: install micromamba, which fetches Kubernetes from conda-forge" >&2; exit 1; }
  echo "cluster.sh: fetching Kubernetes and containerd (once)"
  apt-get -qq update
  apt-get -qq -o DPkg::Lock::Timeout=300 install -y --no-install-recommends libseccomp2 "${missing[@]}"
  rm -rf "$cache/k8s" "$cache/debs"
  micromamba create -q -y -p "$cache/k8s" -c conda-forge \
    kubernetes-server=1.34 kubernetes-client=1.34 kubernetes-helm etcd
  downloads=$(mktemp -d) # unpacked, not installed: no service is added to this machine
  (cd "$downloads" && apt-get -qq -o APT::Sandbox::User=root download runc containernetworking-plugins)
  # Debian 13's containerd, since that of Debian 12 knows no CDI.
  "${self%/*}/../../scripts/download-debs.sh" "$downloads" "trixie main" containerd
  for p in "$downloads"/*.deb; do dpkg -x "$p" "$cache/debs"; done
  rm -rf "$downloads"
  chmod -R a+rX "$cache"
  touch "$cache/ready-with-cdi"
}

await() { # DESCRIPTION COMMAND...
  local file deadline=$((SECONDS + ${LAB_WAIT:-120}))
  until "${@:2}" >/dev/null 2>&1; do
    ((SECONDS < deadline)) || { echo "cluster.sh: gave up waiting for $1" >&2; return 1; }
    for file in "$lab"/service/*.pid; do
      [[ ! -e $file || -e /proc/$(<"$file") ]] || { echo "cluster.sh: $(basename "$file" .pid) died" >&2; return 1; }
    done
    if $confined; then sleep 0.3; else sleep 5; fi # emulated, each try costs seconds
  done
}

kubeconfig() { # NAME TOKEN
  cat >"$lab/$1.conf" <<YAML
{apiVersion: v1, kind: Config, current-context: lab,
 clusters: [{name: lab, cluster: {server: "https://127.0.0.1:443", certificate-authority: $lab/tls.crt}}],
 users: [{name: lab, user: {token: "$2"}}], contexts: [{name: lab, context: {cluster: lab, user: lab}}]}
YAML
}

# shellcheck disable=SC2016 # the services expand their extra flags when they start
configure() {
  local admin node
  admin=$(openssl rand -hex 16) node=$(openssl rand -hex 16)
  openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 30 -subj /CN=lab \
    -addext subjectAltName=IP:127.0.0.1,DNS:localhost -keyout tls.key -out tls.crt 2>/dev/null
  openssl ecparam -name prime256v1 -genkey -noout -out sa.key
  printf '%s\n' "$admin,admin,admin,system:masters" "$node,system:node:lab,node,system:nodes" >tokens.csv
  printf %s "$admin" >token
  kubeconfig admin "$admin"
  kubeconfig kubelet "$node"
  mkdir cni
  cat >cni/lab.conflist <<JSON
{"cniVersion": "0.4.0", "name": "lab", "plugins": [{"type": "bridge", "bridge": "lab0",
 "ipam": {"type": "host-local", "subnet": "10.88.0.0/24"}}]}
JSON
  cat >containerd.toml <<TOML
version = 2
[plugins."io.containerd.internal.v1.opt"]
path = "$lab/opt"
[plugins."io.containerd.grpc.v1.cri"]
sandbox_image = "localhost/busybox:lab"
disable_cgroup = $confined
disable_apparmor = true
enable_cdi = true
restrict_oom_score_adj = $confined
containerd.snapshotter = "native"
cni = { bin_dir = "$lab/cache/debs/usr/lib/cni", conf_dir = "$lab/cni" }
TOML
  cat >kubelet.yaml <<YAML
apiVersion: kubelet.config.k8s.io/v1beta1
kind: KubeletConfiguration
address: 127.0.0.1
authentication: {anonymous: {enabled: true}, webhook: {enabled: false}}
authorization: {mode: AlwaysAllow}
featureGates: {KubeletInUserNamespace: $confined}
cgroupsPerQOS: $($confined && echo false || echo true)
enforceNodeAllocatable: []
failSwapOn: false
localStorageCapacityIsolation: false
makeIPTablesUtilChains: false
evictionHard: {memory.available: 1Mi}
imageGCHighThresholdPercent: 100
resolvConf: ""
clusterDNS: [127.0.0.10] # nothing answers; it only silences a warning event
volumePluginDir: $lab/volume-plugins
YAML
  service() { printf '#!/bin/sh\nexec %s\n' "$*" >"service/$1"; }
  service etcd --data-dir /var/lib/etcd --listen-client-urls http://127.0.0.1:2379 \
    --advertise-client-urls http://127.0.0.1:2379 --listen-peer-urls http://127.0.0.1:2380
  service containerd --config $lab/containerd.toml
  # The service range makes KUBERNETES_SERVICE_HOST 127.0.0.1, which hostNetwork pods can reach.
  service kube-apiserver --etcd-servers http://127.0.0.1:2379 --bind-address 127.0.0.1 --secure-port 443 \
    --advertise-address 10.88.0.1 --service-cluster-ip-range 127.0.0.0/24 --endpoint-reconciler-type none \
    --tls-cert-file $lab/tls.crt --tls-private-key-file $lab/tls.key --token-auth-file $lab/tokens.csv \
    --authorization-mode Node,RBAC --enable-admission-plugins NodeRestriction --allow-privileged \
    --service-account-issuer https://127.0.0.1 --service-account-key-file $lab/sa.key \
    --service-account-signing-key-file $lab/sa.key --kubelet-preferred-address-types Hostname \
    '$LAB_APISERVER_ARGS'
  service kube-controller-manager --kubeconfig $lab/admin.conf --secure-port 0 --leader-elect=false \
    --root-ca-file $lab/tls.crt --service-account-private-key-file $lab/sa.key \
    --flex-volume-plugin-dir $lab/volume-plugins '$LAB_CONTROLLER_ARGS'
  service kube-scheduler --kubeconfig $lab/admin.conf --secure-port 0 --leader-elect=false '$LAB_SCHEDULER_ARGS'
  service kubelet --config $lab/kubelet.yaml --kubeconfig $lab/kubelet.conf --node-ip 10.88.0.1 -v 2 \
    '$LAB_KUBELET_ARGS'

  # nsenter: whoever calls it, a component only ever runs as the node's unprivileged root.
  cat >bin/lab-start <<'SH'
#!/bin/sh
[ "$(readlink /proc/self/ns/user)" = "$(readlink /proc/1/ns/user)" ] || exec nsenter -U -t 1 "$0" "$@"
cd /run/lab && umask 022
setsid sh "service/$1" </dev/null >>"log/$1.log" 2>&1 &
echo $! >"service/$1.pid"
SH
  cat >bin/lab-stop <<'SH'
#!/bin/sh
pid=$(cat "/run/lab/service/$1.pid") && kill -KILL "$pid" || exit
while [ -e "/proc/$pid" ]; do sleep 0.05; done
SH
  cat >bin/lab-import <<'SH'
#!/bin/sh
exec ctr -n k8s.io images import --snapshotter native - <"$1"
SH
  chmod +x bin/*
}

node() { # PID 1 of the cluster's namespaces
  if $confined; then
    [[ $$ == 1 && $(</proc/self/uid_map) == *" $base_id "* && -f /dev/kmsg ]] ||
      { echo "cluster.sh: not isolated" >&2; exit 1; }
    mount --bind -o ro /proc/sys /proc/sys
    for dir in $(findmnt -rn -R -o TARGET /sys/fs/cgroup); do mount -o remount,bind,ro "$dir"; done
  fi
  cd $lab
  mkdir bin log service
  echo '127.0.0.1 localhost lab' >hosts
  mount --bind hosts /etc/hosts
  mount --make-rshared /
  hostname lab
  ip link set lo up
  ip link add lab0 up type bridge
  ip address add 10.88.0.1/24 dev lab0
  # Set-gid plus COMMAND's umask 002 lets the kubelet connect to a socket made by real root.
  install -d -m 2775 /var/lib/kubelet/device-plugins
  configure
  for name in etcd containerd kube-apiserver; do lab-start $name; done
  await containerd lab-import busybox.tar
  await kube-apiserver kubectl get --raw /readyz
  for name in kubelet kube-controller-manager kube-scheduler; do lab-start $name; done
  await "the default service account" kubectl get serviceaccount default
  await "the root CA" kubectl get configmap kube-root-ca.crt
  await "the node" kubectl wait --for condition=Ready node/lab
  kubectl taint node lab node.kubernetes.io/not-ready- >/dev/null 2>&1 || true # saves up to 5 s
  touch ready
  sleep infinity & wait
}

supervise() { # real root, in a private mount namespace
  private() { mount -t tmpfs -o mode=755,uid=$base_id,gid=$base_id lab "$1"; }
  private /run
  install -d -o $base_id -g $base_id $lab $lab/cache
  mount --bind -o ro "$cache" $lab/cache
  install "$self" $lab/cluster.sh
  "${self%/*}/image.sh" $lab/busybox.tar localhost/busybox:lab
  private /var/lib
  private /var/log
  export KUBECONFIG=$lab/admin.conf

  holder='' runner='' enter=()
  trap 'kill -KILL $holder $runner 2>/dev/null || true; wait 2>/dev/null
    [[ -z $logs ]] || { mkdir -p "$logs"; cp $lab/log/* "$logs"; }' EXIT
  trap 'exit 143' INT TERM
  if $confined; then
    mkdir /run/dev
    private /run/dev
    cp -a /dev/{null,zero,full,random,urandom,tty,fd,stdin,stdout,stderr} /run/dev
    mkdir -m 1777 /run/dev/{pts,shm}
    mount --bind /dev/pts /run/dev/pts
    mknod -m 666 /run/dev/ptmx c 5 2
    install -m 644 /dev/null /run/dev/kmsg
    mount --move /run/dev /dev
    setpriv --pdeathsig KILL unshare --user sleep infinity &
    holder=$!
    await "a user namespace" sh -c "! [ /proc/$holder/ns/user -ef /proc/self/ns/user ]"
    echo "0 $base_id 65536" >/proc/$holder/uid_map
    echo "0 $base_id 65536" >/proc/$holder/gid_map
    enter=(nsenter -U -t "$holder")
  fi
  HOME=$lab TMPDIR=/tmp "${enter[@]}" env -C / setpriv --pdeathsig KILL \
    unshare --mount --pid --net --ipc --uts --kill-child --mount-proc $lab/cluster.sh --node </dev/null &
  runner=$!
  until [[ -e $lab/ready ]]; do
    kill -0 $runner 2>/dev/null || { tail -n 15 $lab/log/* >&2; exit 125; }
    sleep 0.2
  done
  umask 002
  export KUBECACHEDIR=$lab/kubectl-cache
  nsenter -t "$(tr -d ' ' </proc/$runner/task/$runner/children)" --mount --pid --net --ipc --uts \
    env --default-signal=INT,QUIT -C "$PWD" "$@" <&0 &
  wait $!
}

logs=${LAB_LOGS:-} guest=false
while (($#)); do
  case $1 in
    --node) node; exit ;;
    --supervise) shift; supervise "$@"; exit ;;
    --guest) guest=true; shift ;;
    --logs) logs=$(readlink -m "$2"); shift 2 ;;
    --) shift; break ;;
    *) break ;;
  esac
done
[[ $# -gt 0 && ($1 != -* || $1 == --prepare) && $EUID == 0 ]] ||
  { sed -n '2,/^set /s/^# \{0,1\}//p' "$0" >&2; exit 2; }
if $confined; then
  mkdir -p "$cache"
  exec 9>"$cache/lock"; flock 9; prepare >&2; exec 9>&-
fi
[[ $1 == --prepare ]] && { echo "$cache/k8s/bin"; exit 0; }
if $guest; then
  mapfile -t settings < <(env | grep '^LAB_')
  exec "${self%/*}/guest.sh" --mem 4096 --cpus 2 --timeout "${LAB_TIMEOUT:-1200}" --share "$cache" --share "${self%/*}" \
    env XDG_CACHE_HOME="${cache%/*/*}" LAB_WAIT=600 "${settings[@]}" LAB_LOGS="$logs" "$self" -- "$@"
fi
LAB_LOGS=$logs exec unshare --mount "$self" --supervise "$@"
