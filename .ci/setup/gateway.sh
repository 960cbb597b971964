#!/usr/bin/env bash
# The real MCP servers and the conformance suite that tests/gateway/ runs through the gateway.
set -euo pipefail

tools=.tools/gateway
stamp=$(sha256sum "${BASH_SOURCE[0]}" | cut -d' ' -f1)
[[ $(cat "$tools/stamp" 2>/dev/null) == "$stamp" ]] && exit 0

mkdir -p "$tools/node"
.venv/bin/uv venv --quiet --allow-existing --python .venv/bin/python "$tools/python"
# A sandbox can't write bytecode, so without it every start would compile the SDK again.
.venv/bin/uv pip install --quiet --compile-bytecode --python "$tools/python/bin/python" \
  mcp-server-fetch==2026.10.24 mcp-server-git==2026.10.19 &
pip=$!
PATH="$PWD/.tools/node/bin:$PATH" npm install --prefix "$tools/node" --silent --save-exact --ignore-scripts \
  --no-audit --no-fund --no-package-lock \
  resend-mcp@2.22.0 @modelcontextprotocol/server-filesystem@2026.8.31 @modelcontextprotocol/conformance@0.2.0-alpha.12
wait "$pip"
echo "$stamp" >"$tools/stamp"
