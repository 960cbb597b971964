#!/usr/bin/env bash
# A real pooler in front of the PostgreSQL store.
set -euo pipefail
bash .ci/apt pgbouncer
