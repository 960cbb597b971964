"""A gateway under the rules that `init` writes for some of the catalogue's servers."""

import json
import re

from tests.support.agents import NODE, gateway
from tests.support.catalogue import PACKAGES, cases
from tests.support.instance import sluicegate


def permissive_gateway(home, presets, answers, upstream):
    """`presets` has each server's preset, by its name in the host's config."""
    (folder := home / "gate").mkdir()
    known = cases()
    config = {name: known[preset].config for name, preset in presets.items()}
    (home / "mcp.json").write_text(json.dumps({"mcpServers": config}))
    env = {"HOME": str(home), "PATH": f"{NODE}/bin:/usr/bin:/bin", "SLUICEGATE_PACKAGES": str(PACKAGES)}
    done = sluicegate("init", home / "mcp.json", "--approvals=permissive", *answers, cwd=folder, env=env, input="")
    assert done.returncode == 0 and "What permissive rules give up" in done.stdout, done.stdout + done.stderr
    keys = {variable: f"real-{variable}-0123456789" for variable in re.findall(r"export (\w+)=", done.stdout)}
    return gateway(folder, (folder / "sluicegate.yaml").read_text(), upstream=upstream, env=env | keys)
