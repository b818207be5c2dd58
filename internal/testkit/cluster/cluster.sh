#!/bin/bash
# Runs a real one-node Kubernetes, as root, until its own input ends. The cluster
# lives in new mount, pid, net, ipc, uts and cgroup namespaces, and has no route
# out. The only way in is the socket STATE/api.sock, which leads to its API server.
#
#   IMAGES=images.tar CNI=FOLDER cluster.sh STATE
#
# STATE is a new folder, not on overlayfs, and the only one that the cluster can
# write; it is the caller's to remove. IMAGES must hold localhost/pause:test. On
# PATH: etcd, kube-apiserver, kube-controller-manager, kube-scheduler, kubelet,
# kubectl, containerd, ctr, runc, socat, openssl and ip.
set -euo pipefail
node=192.0.2.1

die() { echo "cluster: $*" >&2; exit 1; }
await() {
  local end=$((SECONDS + 600))
  until "$@" >/dev/null 2>&1; do
    ((SECONDS < end)) || die "gave up on: $*; see $state/log"
    sleep 0.3
  done
}

# outside makes a cgroup below this process's own in every hierarchy, and removes them after.
outside() {
  [ -d /sys/fs/cgroup/memory ] || die 'written for cgroup v1; on v2, use a QEMU guest'
  mkdir -p "$1/log"
  state=$(realpath "$1")
  export K8S_OUTER
  K8S_OUTER=$(readlink /proc/self/ns/mnt)
  groups=() child=
  trap cleanup EXIT
  trap 'exit 143' TERM INT
  while IFS=: read -r _ controllers path; do
    controllers=${controllers#name=}
    group=/sys/fs/cgroup/${controllers:-unified}${path%/}/gatekeeper-k8s-$$
    mkdir "$group"
    groups+=("$group")
    case $controllers in
    cpuset) for f in cpuset.cpus cpuset.mems; do cat "$group/../$f" >"$group/$f"; done ;;
    memory) echo 3G >"$group/memory.limit_in_bytes" ;;
    pids) echo 2000 >"$group/pids.max" ;;
    esac
  done </proc/self/cgroup
  (
    for group in "${groups[@]}"; do echo "$BASHPID" >"$group/cgroup.procs"; done
    exec setpriv --pdeathsig KILL unshare --mount --pid --net --ipc --uts --cgroup \
      --propagation private --kill-child --mount-proc "$0" --inside "$state"
  ) <&0 &
  child=$!
  wait "$child"
}

cleanup() {
  if [ -n "$child" ] && [ -d "/proc/$child" ]; then kill -KILL "$child"; fi
  for group in "${groups[@]}"; do
    for _ in $(seq 100); do
      find "$group" -depth -type d -exec rmdir {} + 2>/dev/null && break
      sleep 0.1
    done
    [ ! -d "$group" ] || echo "cluster: could not remove $group" >&2
  done
}

# fence leaves the kubelet nothing of the machine's to change.
fence() {
  if [ $$ != 1 ] || [ "$(readlink /proc/self/ns/mnt)" = "$K8S_OUTER" ]; then die 'not in new namespaces'; fi
  mount --bind "$state" "$state"
  mount -o remount,bind,ro /
  for dir in /run /var/log /var/lib; do mount -t tmpfs -o mode=755 tmpfs "$dir"; done
  mkdir -p /var/lib/kubelet "$state"/{kubelet,tmp,sysctl,cni,dev}
  mount --bind "$state/kubelet" /var/lib/kubelet
  export TMPDIR=$state/tmp HOME=$state

  mount -t tmpfs -o mode=755 tmpfs "$state/dev"
  for dev in null zero full random urandom tty; do
    touch "$state/dev/$dev"
    mount --bind "/dev/$dev" "$state/dev/$dev"
  done
  mkdir "$state"/dev/{pts,shm}
  ln -s /proc/self/fd "$state/dev/fd"
  ln -s pts/ptmx "$state/dev/ptmx"
  ln -s null "$state/dev/kmsg"
  mount --move "$state/dev" /dev
  mount -t devpts -o newinstance,ptmxmode=666 devpts /dev/pts

  mount -t sysfs -o ro sysfs /sys
  mount -t tmpfs -o mode=755 tmpfs /sys/fs/cgroup
  while IFS=: read -r _ controllers _; do
    dir=/sys/fs/cgroup/${controllers#name=}
    case $controllers in
    '') mkdir "${dir}unified" && mount -t cgroup2 cgroup2 "${dir}unified" ;;
    name=*) mkdir "$dir" && mount -t cgroup -o "none,$controllers" cgroup "$dir" ;;
    *) mkdir "$dir" && mount -t cgroup -o "$controllers" cgroup "$dir" ;;
    esac
  done </proc/self/cgroup
  [ "$(cat /sys/fs/cgroup/pids/pids.max)" = 2000 ] || die 'the cgroup root is not our own'

  # /proc/sys is read-only but for this namespace's net. The six values that the
  # kubelet insists on are plain files that already say what it wants.
  mount --bind /proc/sys /proc/sys
  mount --bind /proc/sys/net /proc/sys/net
  mount -o remount,bind,ro /proc/sys
  for pair in vm/overcommit_memory=1 vm/panic_on_oom=0 kernel/panic=10 kernel/panic_on_oops=1 \
    kernel/keys/root_maxkeys=1000000 kernel/keys/root_maxbytes=25000000; do
    key=${pair%=*}
    echo "${pair#*=}" >"$state/sysctl/${key//\//.}"
    mount --bind -o ro "$state/sysctl/${key//\//.}" "/proc/sys/$key"
  done
  [ ! -w /proc/sys/vm/swappiness ] || die '/proc/sys is writable'
  mount --make-rshared / # new peer groups: nothing goes back to the machine

  hostname node
  ip link set lo up
  ip address add $node/32 dev lo # the kubelet refuses 127.0.0.1
}

configure() {
  openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 2 -subj /CN=test \
    -addext "subjectAltName=IP:127.0.0.1,IP:$node" -keyout tls.key -out tls.crt 2>/dev/null
  openssl ecparam -name prime256v1 -genkey -noout -out accounts.key
  token=$(openssl rand -hex 16)
  echo "$token,admin,admin,system:masters" >tokens.csv
  export KUBECONFIG=$state/kubeconfig CONTAINERD_ADDRESS=/run/containerd/containerd.sock
  cat >kubeconfig <<END
apiVersion: v1
kind: Config
current-context: test
clusters: [{name: test, cluster: {server: "https://127.0.0.1:6443", certificate-authority: $state/tls.crt}}]
users: [{name: admin, user: {token: "$token"}}]
contexts: [{name: test, context: {cluster: test, user: admin}}]
END
  cat >containerd.toml <<END
version = 2
root = "$state/containerd"
disabled_plugins = ["io.containerd.internal.v1.opt", "io.containerd.snapshotter.v1.aufs",
  "io.containerd.snapshotter.v1.btrfs", "io.containerd.snapshotter.v1.devmapper", "io.containerd.snapshotter.v1.zfs"]
[plugins."io.containerd.grpc.v1.cri"]
  sandbox_image = "localhost/pause:test"
  restrict_oom_score_adj = true # a negative score needs CAP_SYS_RESOURCE
  disable_apparmor = true
  [plugins."io.containerd.grpc.v1.cri".cni]
    bin_dir = "$CNI"
    conf_dir = "$state/cni"
END
  cat >cni/10-pods.conflist <<END
{"cniVersion": "1.0.0", "name": "pods", "plugins": [{"type": "bridge", "bridge": "cni0", "isGateway": true,
  "ipam": {"type": "host-local", "subnet": "10.88.0.0/24", "routes": [{"dst": "$node/32"}]}}]}
END
  cat >kubelet.yaml <<END
apiVersion: kubelet.config.k8s.io/v1beta1
kind: KubeletConfiguration
containerRuntimeEndpoint: unix://$CONTAINERD_ADDRESS
address: $node
authentication: {anonymous: {enabled: true}, webhook: {enabled: false}}
authorization: {mode: AlwaysAllow}
tlsCertFile: $state/tls.crt
tlsPrivateKeyFile: $state/tls.key
cgroupDriver: cgroupfs
failCgroupV1: false
failSwapOn: false
protectKernelDefaults: true # stop rather than write a sysctl
makeIPTablesUtilChains: false
oomScoreAdj: 0
resolvConf: ""
volumePluginDir: $state/volume-plugins
imageGCHighThresholdPercent: 100 # an image that is collected cannot be pulled again
evictionHard: {memory.available: 1Mi}
nodeStatusUpdateFrequency: 2s
syncFrequency: 3s # how late activeDeadlineSeconds may be
END
}

start() { "$@" </dev/null >"log/$1" 2>&1 & }
node_ready() { kubectl get node node -o 'jsonpath={.status.conditions[?(@.type=="Ready")].status}/{.spec.taints}' | grep -qx True/; }

inside() {
  state=$1
  fence
  cd "$state"
  configure
  start etcd --data-dir /run/etcd --listen-client-urls http://127.0.0.1:2379 \
    --advertise-client-urls http://127.0.0.1:2379 --listen-peer-urls http://127.0.0.1:2380
  start containerd --config containerd.toml
  start kube-apiserver --etcd-servers http://127.0.0.1:2379 --advertise-address $node \
    --tls-cert-file tls.crt --tls-private-key-file tls.key --token-auth-file tokens.csv --authorization-mode RBAC \
    --service-account-issuer test --service-account-key-file accounts.key --service-account-signing-key-file accounts.key \
    --service-cluster-ip-range 10.96.0.0/24 --kubelet-preferred-address-types InternalIP
  start socat UNIX-LISTEN:api.sock,fork,backlog=128 TCP:127.0.0.1:6443,nodelay
  await ctr version
  ctr -n k8s.io images import "$IMAGES" >/dev/null
  await kubectl get --raw /readyz
  start kube-controller-manager --kubeconfig kubeconfig --leader-elect=false --secure-port 0 \
    --service-account-private-key-file accounts.key --root-ca-file tls.crt --flex-volume-plugin-dir volume-plugins
  start kube-scheduler --kubeconfig kubeconfig --leader-elect=false --secure-port 0
  start kubelet --config kubelet.yaml --kubeconfig kubeconfig --node-ip $node
  await node_ready
  await kubectl get serviceaccount default
  touch ready
  read -r _ || :
}

if [ "${1:-}" = --inside ]; then
  shift
  inside "$@"
else
  (($# == 1)) || die 'usage: cluster.sh STATE'
  outside "$@"
fi
