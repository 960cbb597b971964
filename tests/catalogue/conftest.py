"""One `init` and one `serve` for the servers whose tests were selected, so `-k slack` starts no other."""

import json
import re
from types import SimpleNamespace

import pytest

from tests.support.agents import NODE, gateway
from tests.support.catalogue import PACKAGES, cases
from tests.support.catalogue_services import Services
from tests.support.instance import sluicegate


@pytest.fixture(scope="module")
def made(request, tmp_path_factory):
    """What init made of the cases' config entries, given only the answers to its questions."""
    selected = {item.callspec.params.get("name") for item in request.session.items if hasattr(item, "callspec")}
    chosen = {name: case for name, case in cases().items() if name in selected}
    home = tmp_path_factory.mktemp("home")
    (folder := home / "gate").mkdir()
    (home / "mcp.json").write_text(json.dumps({"mcpServers": {name: case.config for name, case in chosen.items()}}))
    env = {"HOME": str(home), "PATH": f"{NODE}/bin:/usr/bin:/bin", "SLUICEGATE_PACKAGES": str(PACKAGES)}
    answers = [f"--allow={name}={entry}" for name, case in chosen.items() for entry in case.allow]
    done = sluicegate("init", home / "mcp.json", *answers, cwd=folder, env=env, input="")
    assert done.returncode == 0 and "Left out" not in done.stdout, done.stdout + done.stderr
    assert "Installing" not in done.stderr, "run .ci/setup/catalogue.sh"
    keys = {variable: f"real-{variable}-0123456789" for variable in re.findall(r"export (\w+)=", done.stdout)}
    rules = (folder / "sluicegate.yaml").read_text()
    return SimpleNamespace(home=home, folder=folder, env=env, said=done.stdout, keys=keys, rules=rules, cases=chosen)


@pytest.fixture(scope="module")
def services(made, shared_upstream):
    with Services(made, shared_upstream.authority) as services:
        yield services


@pytest.fixture(scope="module")
def gate(made, services, shared_upstream):
    env = made.env | made.keys
    with gateway(made.folder, made.rules, upstream=shared_upstream, env=env, flags=services.flags) as gate:
        yield gate
