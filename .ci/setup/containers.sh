#!/usr/bin/env bash
# A Docker engine, compose, and the wheels from which tests/compose/ builds the images with no network.
set -euo pipefail

tools=.tools/containers

bash .ci/apt docker.io iptables iproute2 nftables socat

stamp=$(cat "${BASH_SOURCE[0]}" pyproject.toml constraints.txt compose/fetcher/Dockerfile | sha256sum)
[[ $(cat $tools/stamp 2>/dev/null) == "$stamp" ]] && exit 0
rm -rf $tools
mkdir -p $tools

.venv/bin/uv venv --quiet --seed --python .venv/bin/python $tools/pip
download() { $tools/pip/bin/pip download --quiet --quiet --only-binary :all: --dest "$tools/$1" "${@:2}"; }

micromamba create --quiet --yes --prefix "$PWD/$tools/compose" --channel conda-forge docker-compose=5.5.1 &
compose=$!
download fetcher-wheels "$(grep -o '[a-z-]*==[0-9.]*' compose/fetcher/Dockerfile)" &
fetcher=$!
download wheels --constraint constraints.txt hatchling ".[all]"
wait $compose
wait $fetcher
echo "$stamp" >$tools/stamp
