#!/usr/bin/env bash
# Claude Code, which tests/hooks/test_real_host.py runs behind the hook.
set -euo pipefail

tools=.tools/hook
stamp=$(sha256sum "${BASH_SOURCE[0]}" | cut -d' ' -f1)
[[ $(cat "$tools/stamp" 2>/dev/null) == "$stamp" ]] && exit 0

mkdir -p "$tools"
export PATH="$PWD/.tools/node/bin:$PATH"
package=@anthropic-ai/claude-code-linux-$(node --print process.arch)
npm install --prefix "$tools" --silent --save-exact --ignore-scripts --no-audit --no-fund --no-package-lock \
  "$package@2.1.358"
ln -sfn "node_modules/$package/claude" "$tools/claude"
echo "$stamp" >"$tools/stamp"
