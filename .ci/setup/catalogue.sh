#!/usr/bin/env bash
# The real servers that tests/catalogue/ compares with their presets, each at the version that its preset pins.
set -euo pipefail

SLUICEGATE_PACKAGES=$(realpath .tools)/catalogue PATH="$PWD/.tools/node/bin:$PWD/.venv/bin:$PATH" .venv/bin/python - <<'END'
from pathlib import Path

from sluicegate.onboarding.known_servers import tested_packages
from sluicegate.onboarding.launchers import install_all

packages = tested_packages()
install_all([str(packages[case.stem]) for case in Path("tests/catalogue/servers").glob("*.yaml")], print)
END
