#!/usr/bin/env bash
# What several groups of tests share.
set -euo pipefail
bash .ci/apt bubblewrap chromium curl fonts-dejavu-core git iproute2 nftables nginx-light postgresql
if ! command -v micromamba >/dev/null; then
  echo "The tests take Node 22, Vault and Docker Compose from conda-forge. Install micromamba, and run this again." >&2
  exit 1
fi
[ -x .tools/node/bin/node ] || micromamba create --yes --quiet --prefix "$PWD/.tools/node" --channel conda-forge nodejs=22
