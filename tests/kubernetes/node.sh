#!/bin/bash
# One node of Kubernetes. cluster.py runs this in network, mount and PID namespaces that hold all that it makes.
# Its arguments are a folder for sockets and logs, the node's address, and where the CNI plugins are.
set -eu
cd "$1"
node=$2 plugins=$3

for folder in /run /var/log /var/lib; do mount -t tmpfs tmpfs $folder; done
mount --make-rshared /var/lib
# The kubelet sets these, and they belong to the whole machine.
for name in vm/overcommit_memory vm/panic_on_oom kernel/{panic,panic_on_oops,keys/root_maxkeys,keys/root_maxbytes}; do
  cat "/proc/sys/$name" >"/run/${name##*/}"
  mount --bind "/run/${name##*/}" "/proc/sys/$name"
done
echo nameserver 127.0.0.1 >/run/resolv.conf
mount --bind /run/resolv.conf /etc/resolv.conf
sysctl -qw net.ipv4.ip_forward=1 net.ipv6.conf.all.forwarding=1

mkdir cni
cat >cni/10.conflist <<END
{"cniVersion": "1.0.0", "name": "pods", "plugins": [{"type": "bridge", "isDefaultGateway": true, "ipam":
  {"type": "host-local", "ranges": [[{"subnet": "10.244.0.0/24"}], [{"subnet": "2001:db8:1::/64"}]]}}]}
END
cat >containerd.toml <<END
version = 2
disabled_plugins = ["io.containerd.internal.v1.opt"]
grpc.address = "$PWD/containerd.sock"
[plugins."io.containerd.grpc.v1.cri"]
sandbox_image = "pause:1"
restrict_oom_score_adj = true
cni = {bin_dir = "$plugins", conf_dir = "$PWD/cni"}
END
cat >kubelet.yaml <<END
kind: KubeletConfiguration
apiVersion: kubelet.config.k8s.io/v1beta1
containerRuntimeEndpoint: unix://$PWD/containerd.sock
cgroupsPerQOS: false
enforceNodeAllocatable: []
failSwapOn: false
oomScoreAdj: 0
evictionHard: {}
imageGCHighThresholdPercent: 100
localStorageCapacityIsolation: false
syncFrequency: 3s
resolvConf: ""
clusterDNS: [10.244.0.1]
clusterDomain: cluster.local
authentication: {anonymous: {enabled: true}, webhook: {enabled: false}}
authorization: {mode: AlwaysAllow}
volumePluginDir: /var/lib/plugins
END
cat >kubeconfig <<END
clusters: [{name: test, cluster: {server: "https://127.0.0.1:6443", insecure-skip-tls-verify: true}}]
users: [{name: test, user: {token: test}}]
contexts: [{name: test, context: {cluster: test, user: test}}]
current-context: test
END
echo test,admin,1,system:masters >tokens.csv
openssl genrsa -out accounts.key 2048

start() { "$@" >"$1.log" 2>&1 & }
start containerd --config containerd.toml
start etcd --data-dir /var/lib/etcd
start kube-apiserver --etcd-servers http://127.0.0.1:2379 --cert-dir certs --token-auth-file tokens.csv \
  --service-account-key-file accounts.key --service-account-signing-key-file accounts.key \
  --service-account-issuer https://kubernetes.default.svc --authorization-mode RBAC \
  --service-cluster-ip-range 10.96.0.0/24 --advertise-address "$node" --kubelet-preferred-address-types InternalIP
until kubectl get --raw /readyz &>/dev/null; do sleep 1; done
start kube-controller-manager --kubeconfig kubeconfig --leader-elect=false --secure-port 0 \
  --service-account-private-key-file accounts.key --root-ca-file certs/apiserver.crt --node-monitor-grace-period 10m \
  --flex-volume-plugin-dir /var/lib/plugins
start kube-scheduler --kubeconfig kubeconfig --leader-elect=false --secure-port 0
start kubelet --kubeconfig kubeconfig --config kubelet.yaml --hostname-override node --node-ip "$node"
start kube-proxy --kubeconfig kubeconfig --proxy-mode nftables --hostname-override node --oom-score-adj 0 \
  --conntrack-max-per-core 0 --conntrack-tcp-timeout-established 0 --conntrack-tcp-timeout-close-wait 0
wait
