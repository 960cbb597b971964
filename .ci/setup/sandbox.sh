#!/usr/bin/env bash
# The real clients that tests/gateway/test_interception.py runs in a sandbox.
set -euo pipefail

bash .ci/apt chromium-headless-shell default-jdk-headless

tools=.tools/sandbox
stamp=$(sha256sum "${BASH_SOURCE[0]}" | cut -d' ' -f1)
[[ $(cat "$tools/stamp" 2>/dev/null) == "$stamp" ]] && exit 0

mkdir -p "$tools"
.venv/bin/uv pip install --quiet --compile-bytecode --python .venv/bin/python --target "$tools/python" aiohttp==3.12.15
PATH="$PWD/.tools/node/bin:$PATH" npm install --prefix "$tools" --silent --save-exact --ignore-scripts \
  --no-audit --no-fund --no-package-lock \
  axios@0.21.4 @modelcontextprotocol/server-postgres@0.6.2
[ -x "$tools/node20/bin/node" ] ||
  micromamba create --yes --quiet --prefix "$PWD/$tools/node20" --channel conda-forge nodejs=20
echo "$stamp" >"$tools/stamp"
