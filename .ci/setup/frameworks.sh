#!/usr/bin/env bash
# The web frameworks and the TypeScript MCP SDK whose readings tests/frameworks/ compares with Sluicegate's.
set -euo pipefail
bash .ci/apt php-cli ruby-sinatra ruby-webrick

tools=.tools/frameworks
stamp=$(sha256sum "${BASH_SOURCE[0]}" | cut -d' ' -f1)
[[ $(cat "$tools/stamp" 2>/dev/null) == "$stamp" ]] && exit 0

mkdir -p "$tools/node"
.venv/bin/uv pip install --quiet --python .venv/bin/python --target "$tools/python" django==6.1.4
PATH="$PWD/.tools/node/bin:$PATH" npm install --prefix "$tools/node" --silent --save-exact --ignore-scripts \
  --no-audit --no-fund --no-package-lock \
  express@5.3.0 multer@2.5.0 method-override@3.0.0 @modelcontextprotocol/sdk@1.32.3 zod@4.6.7
echo "$stamp" >"$tools/stamp"
