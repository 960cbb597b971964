#!/usr/bin/env bash
# Kubernetes and Helm for tests/kubernetes/. containerd and the images' wheels come from containers.sh.
set -euo pipefail

bash .ci/apt busybox-static

tools=.tools/kubernetes
stamp=$(sha256sum "${BASH_SOURCE[0]}" | cut -d' ' -f1)
[[ $(cat $tools/stamp 2>/dev/null) == "$stamp" ]] && exit 0

micromamba create --quiet --yes --prefix "$PWD/$tools/env" --channel conda-forge \
  kubernetes-server=1.34 kubernetes-node=1.34 kubernetes-client=1.34 kubernetes-helm=4.2 etcd=3.4 cni-plugins=1.3
echo "$stamp" >$tools/stamp
