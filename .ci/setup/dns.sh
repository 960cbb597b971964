#!/usr/bin/env bash
# musl's resolver, which Alpine images have, as a real client of the DNS listener.
set -euo pipefail
bash .ci/apt musl-tools
