#!/usr/bin/env bash
# The real servers that tests/catalogue/ compares with their presets, each at the version that its preset pins.
set -euo pipefail

bash .ci/apt dovecot-imapd

SLUICEGATE_PACKAGES=$(realpath .tools)/catalogue PATH="$PWD/.tools/node/bin:$PWD/.venv/bin:$PATH" .venv/bin/python - <<'END'
from pathlib import Path

from sluicegate.onboarding.known_servers import tested_packages
from sluicegate.onboarding.launchers import install_all

cases = {path.stem for path in Path("tests/catalogue/servers").glob("*.yaml")}
install_all([str(package) for name, package in tested_packages().items() if name in cases], print)
END
