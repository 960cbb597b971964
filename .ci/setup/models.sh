#!/usr/bin/env bash
# The model vendors' own SDKs, which tests/models/ runs through the proxy.
set -euo pipefail

sdks=(anthropic==2.25.0 openai==3.76.1 google-genai==3.12.0)
tools=.tools/models

[ "$(cat $tools/installed 2>/dev/null)" = "${sdks[*]}" ] && exit
.venv/bin/uv pip install --quiet --python .venv/bin/python --target $tools "${sdks[@]}"
echo "${sdks[*]}" > $tools/installed
