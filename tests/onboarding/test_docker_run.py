"""`init` on `docker run` entries, with no engine at hand. tests/containers runs it with one."""

import json
import tempfile
from pathlib import Path
from types import SimpleNamespace

import pytest
from click.testing import CliRunner

from sluicegate.cli import main
from sluicegate.policy.load.loading import load_policy

KEY = "Zq8xT2mVb7Lk4Pw9Rn3Yc6Hd"
GITHUB = "GITHUB_PERSONAL_ACCESS_TOKEN"


@pytest.fixture
def init(tmp_path, monkeypatch):
    (folder := tmp_path / "ops").mkdir()
    monkeypatch.chdir(folder)
    monkeypatch.setenv("PATH", str(folder))
    monkeypatch.delenv("SLUICEGATE_ENGINE", raising=False)

    def run(line, program="docker", **entry):
        config = tmp_path / "mcp.json"
        config.write_text(json.dumps({"mcpServers": {"s": {"command": program, "args": line.split(), **entry}}}))
        result = CliRunner().invoke(main, ["init", str(config)], catch_exceptions=False)
        made = SimpleNamespace(code=result.exit_code, output=" ".join(result.output.split()))
        if made.code == 0:
            assert KEY not in Path("sluicegate.yaml").read_text() + Path("sluicegate.mcp.json").read_text()
            made.rules = load_policy(Path("sluicegate.yaml")).rules
            made.server = made.rules.servers["s"]
        assert KEY not in made.output
        return made

    return run


def test_a_catalogue_server_is_known_by_its_image_and_is_written_with_no_engine(init):
    made = init(f"run -i --rm -e {GITHUB} ghcr.io/github/github-mcp-server:v1", env={GITHUB: KEY, "UNPASSED": "1"})
    assert (made.server.image, made.server.mcp.preset) == ("ghcr.io/github/github-mcp-server:v1", "github")
    assert made.server.mcp.env == {GITHUB: made.rules.secrets["s"].placeholder}
    assert made.rules.destinations[made.server.may_reach[0]].secret == "s"
    assert "neither Docker nor Podman is installed" in made.output


@pytest.mark.parametrize(
    ("line", "preset"),
    [
        ("run docker.io/mcp/fetch:latest", "fetch"),
        ("container run mcp/fetch", "fetch"),
        ("run stranger.example/mcp/fetch", None),
        ("run stranger/github-mcp-server", None),
        ("run --entrypoint sh mcp/fetch", None),
    ],
)
def test_only_the_makers_image_gets_a_presets_trust(init, line, preset):
    assert init(line).server.mcp.preset == preset


def test_variables_volumes_and_limits_come_across(init, tmp_path):
    (tmp_path / "vars").write_bytes(f"\ufeff# A remark\r\nCRM_TOKEN={KEY}\r\nMODE=file\r\n".encode())
    flags = (
        f"-ieMODE=flag --env-file {tmp_path}/vars -e UNSET_HERE -v {tmp_path}/docs:/docs:ro,z --volume=kept:/data "
        f"--mount type=bind,src={tmp_path}/out,dst=/out --tmpfs /cache:size=1m -m 512m --cpus=0.5 -u 1000:1000 -w /app "
        "--name crm --network=none --security-opt no-new-privileges --entrypoint node"
    )
    made = init(f"run {flags} corp/crm:2 main.js --privileged --api-key {KEY}", "/usr/bin/podman")
    mcp = made.server.mcp
    assert mcp.env == {"CRM_TOKEN": "s-placeholder", "MODE": "flag"} and "UNSET_HERE has no value" in made.output
    assert (mcp.entrypoint, mcp.args) == (("node",), ("main.js", "--privileged", "--api-key", "s-placeholder"))
    assert (mcp.memory, mcp.cpus, mcp.user, mcp.workdir) == (512 << 20, 0.5, "1000:1000", "/app")
    assert [(each.source or each.volume, each.target, each.writable) for each in mcp.mounts] == [
        (tmp_path / "docs", "/docs", False),
        ("kept", "/data", True),
        (tmp_path / "out", "/out", True),
        (None, "/cache", False),
    ]


@pytest.mark.parametrize(("network", "destinations"), [("none", 0), ("bridge", 1)])
def test_a_server_that_had_no_network_is_given_none(init, network, destinations):
    assert len(init(f"run --network {network} mcp/fetch").server.may_reach) == destinations


def test_a_key_that_stays_readable_in_a_mount_is_named(init, tmp_path):
    (tmp_path / "app").mkdir()
    (tmp_path / "app/vars").write_text(f"CRM_TOKEN={KEY}")
    said = init(f"run --env-file {tmp_path}/app/vars -v {tmp_path}/app:/app -v {tmp_path}/.aws:/aws:ro a").output
    assert f"it can read {tmp_path}/app/vars" in said and f"{tmp_path}/.aws seems to hold a key" in said


def test_a_database_on_the_host_becomes_a_destination(init):
    flags = "-i --add-host=host.docker.internal:host-gateway"
    made = init(f"run {flags} mcp/postgres postgresql://app:{KEY}@host.docker.internal:5433/shop")
    assert made.server.mcp.args == ("postgresql://app@localhost:5433/shop",)
    assert made.server.mcp.env == {"PGPASSWORD": "${secret:s}"}
    assert made.rules.destinations[made.server.may_reach[0]].tcp.host == "localhost"


@pytest.mark.parametrize(
    ("line", "why"),
    [
        ("run --privileged a", "--privileged gives it the whole machine"),
        ("run --network host a", "--network host would let it go around"),
        ("run --net=container:b a", "go around"),
        ("run -v /var/run/docker.sock:/var/run/docker.sock:ro a", "mounts the socket"),
        ("run --mount type=bind,source=/run/user/1000/podman/podman.sock,target=/s a", "mounts the socket"),
        ("run -v /var/run:/host a", "an engine's socket"),
        ("run -v /:/host:ro a", "an engine's socket"),
        ("run -v /var/lib/docker/volumes:/v:ro a", "an engine's socket"),
        ("run -v ~/.local/share/containers:/c a", "an engine's socket"),
        (f"run -v {tempfile.gettempdir()}:/scratch a", "mount a"),
        ("run --add-host db:10.0.0.1 a", "name that host as a destination"),
        ("run --mount type=volume,dst=/a,volume-opt=device=/ a", "volume-opt"),
        ("run -v /srv:/srv:rshared a", "rshared"),
        ("run --cap-add NET_ADMIN a", "a capability"),
        ("run --pid=host a", "share a namespace"),
        ("run -ip 80:80 a", "around the gateway"),
        ("run --security-opt seccomp=unconfined a", "loosen"),
        ("run --use-api-socket a", "--use-api-socket isn't a flag that Sluicegate knows"),
        (f"run --new={KEY} a", "--new isn't a flag"),
        ("run -e A=${secret:bank} a", "${secret:"),
        ("-H tcp://elsewhere run a", "write it as docker run IMAGE"),
        ("exec -i running server", "write it as docker run IMAGE"),
        ("run -i", "no image"),
    ],
)
def test_what_could_open_a_way_out_is_refused_with_its_reason(init, line, why):
    made = init(line)
    assert made.code == 1 and why in made.output
