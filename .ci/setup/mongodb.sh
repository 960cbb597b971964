#!/usr/bin/env bash
# A real MongoDB, for the catalogue's case of its MCP server.
set -euo pipefail

[[ -x .tools/mongodb/bin/mongod ]] && exit 0
micromamba create --quiet --yes --prefix "$(realpath .tools)/mongodb" --channel conda-forge mongodb=8.3.7
