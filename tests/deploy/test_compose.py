"""What `sluicegate compose` writes. tests/compose runs such a stack."""

import json
import shutil
import zlib
from ipaddress import IPv4Network
from itertools import count
from pathlib import Path

import pytest
from click.testing import CliRunner
from ruamel.yaml import YAML

from sluicegate.cli import main
from sluicegate.deploy.addresses import network_of, place
from sluicegate.errors import OperatorError
from sluicegate.policy.load.loading import load_policy
from sluicegate.policy.load.placement import placed

KEY = "real-key-5e0d71b3aa90"
RULES = """
version: 1
servers:
  mail: {image: "mail:1", may_reach: [postmark], mcp: {tools: {send: {}}}}
  web: {image: "web:1", mcp: {port: 9000, path: /rpc, tools: {get: {}}}}
  hosted: {mcp: {url: "https://mcp.corp.example/mcp", secret: hosted}}
destinations:
  postmark: {preset: postmark, secret: postmark, recipients: {allow: [corp.example]}}
secrets:
  postmark: {placeholder: postmark-placeholder, value: {file: keys/postmark}}
  hosted: {placeholder: hosted-placeholder, value: {env: HOSTED_KEY}}
"""


@pytest.fixture
def compose(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("HOSTED_KEY", KEY)
    Path("keys").mkdir()
    Path("keys/postmark").write_text(KEY)

    def run(rules=RULES, *flags):
        Path("rules.yaml").write_text(rules)
        return CliRunner().invoke(main, ["compose", "--rules", "rules.yaml", "--out", "stack", *flags])

    return run


def stack():
    return YAML(typ="safe").load(Path("stack/compose.yaml"))


def in_the_stack():
    return placed(Path("stack/placement.json"), load_policy(Path("rules.yaml")).rules)


def with_server(text):
    return RULES.replace("servers:\n", f"servers:\n  {text}\n")


def test_the_example_stack_is_current():
    flags = ["--rules", "compose/rules", "--out", "compose", "--build", ".", "--check"]
    assert CliRunner().invoke(main, ["compose", *flags]).output == "The stack is current.\n"


def test_no_secret_and_no_path_of_this_machine_is_written(compose, tmp_path):
    assert compose().exit_code == 0
    text = Path("stack/compose.yaml").read_text()
    assert KEY not in text and str(tmp_path) not in text
    assert stack()["secrets"] == {"postmark": {"file": "../keys/postmark"}}
    holders = [name for name, each in stack()["services"].items() if "secrets" in each or "HOSTED_KEY" in str(each)]
    assert holders == ["sluicegate"]


def test_the_instance_finds_each_image_and_secret_where_the_stack_puts_it(compose):
    compose()
    rules = in_the_stack()
    mail, web = (stack()["services"][f"{name}-fence"]["networks"][name]["ipv4_address"] for name in ("mail", "web"))
    assert (rules.servers["mail"].addresses, rules.servers["mail"].mcp.url) == ((mail,), f"tcp://{mail}:8000")
    assert rules.servers["web"].mcp.url == f"http://{web}:9000/rpc"
    assert rules.secrets["postmark"].value.file == "/run/keys/postmark"
    Path("rules.yaml").write_text(with_server("new: {image: 'new:1'}"))
    with pytest.raises(OperatorError, match="the stack has no container for new; run `sluicegate compose` again"):
        in_the_stack()


def test_check_tells_when_the_files_are_stale_and_changes_nothing(compose):
    assert compose(RULES, "--check").exit_code == 1 and not Path("stack").exists()
    compose()
    before = stack()
    assert compose(RULES.replace("corp.example]", "other.example]"), "--check").exit_code == 0
    stale = compose(RULES.replace("mail:1", "mail:2"), "--check")
    assert stale.exit_code == 1 and "compose.yaml doesn't match the rules" in stale.output and stack() == before
    saved = Path("stack/compose.yaml")
    saved.write_bytes(b"\xef\xbb\xbf" + saved.read_bytes().replace(b"\n", b"\r\n"))
    assert compose(RULES, "--check").exit_code == 0


def test_a_new_server_leaves_the_others_alone_even_in_a_new_folder(compose):
    compose()
    before = stack()["services"]
    shutil.rmtree("stack")
    compose(with_server("a: {image: 'a:1'}"))
    assert [name for name in before if before[name] != stack()["services"][name]] == ["sluicegate"]


def test_a_server_whose_name_leads_to_a_taken_address_gets_another():
    addresses = IPv4Network("10.77.0.0/16")
    rival = next(
        name for name in map("a{}".format, count()) if (zlib.crc32(name.encode()) - zlib.crc32(b"z")) % 2032 == 0
    )
    first = place(["z"], {}, addresses)
    both = place([rival, "z"], first, addresses)
    assert both["z"] == first["z"] == place([rival], {}, addresses)[rival]
    assert not network_of(both[rival]).overlaps(network_of(both["z"]))


def test_text_from_the_rules_stays_text(compose):
    words = ["$HOME", "${KEY}", "a: b\n- c", "no", "10:10", ""]
    compose(
        with_server(
            f"a: {{image: 'a:1', container: {{args: {json.dumps(words)}, env: {{A: 'x${{secret:hosted}}$'}}}}}}"
        )
    )
    written = stack()["services"]["a"]
    assert written["command"] == ["$$HOME", "$${KEY}", *words[2:]]
    assert written["environment"]["A"] == "x${HOSTED_KEY:?is needed for the secret hosted}$$"


def test_a_volume_cannot_be_the_one_that_holds_the_state(compose):
    compose(with_server("a: {image: 'a:1', container: {mounts: [{volume: state, target: /data}]}}"))
    assert [each["source"] for each in stack()["services"]["a"]["volumes"]] == ["ca", "data-state"]


@pytest.mark.parametrize(
    ("server", "words"),
    [
        ("a: {mcp: {command: [a]}}", "a runs by a command, which a stack can't start; give it an image"),
        ("sluicegate: {image: 'a:1'}", "rename the server"),
        ("mail-fence: {image: 'a:1'}", "rename the server"),
        ("a: {image: 'a:1', addresses: [10.0.0.1]}", "remove addresses"),
        ("a: {image: 'a:1', container: {env: {A: '${secret:postmark}'}}}", "only from a variable"),
        *(
            (f"a: {{image: 'a:1', container: {{mounts: [{{target: /data, {mount}}}]}}}}", "around Sluicegate")
            for mount in (
                *("source: keys", "source: /", "source: /var/run/docker.sock", "source: ~/.docker/run"),
                *("source: stack", "source: stack/secrets/postgres", "source: .sluicegate"),
                *(f"source: stack/{name}, writable: true" for name in ("placement.json", "compose.override.yaml")),
                "source: work/inner}, {target: /work, source: work, writable: true",
            )
        ),
        ("a: {image: 'a:1', mcp: {lock: ../a.json}}", "only in the rules' folder"),
    ],
)
def test_what_a_stack_cannot_run_gets_one_line_that_says_what_to_do(compose, server, words):
    done = compose(with_server(server))
    assert done.exit_code == 1 and words in done.output and len(done.output.splitlines()) == 1
    assert not Path("stack").exists()


@pytest.mark.parametrize(
    ("secret", "words"),
    [
        ("other: {placeholder: other, value: {file: /run/keys/postmark}}", "the name postmark for another file"),
        ("postgres: {placeholder: other, value: {file: keys/shop}}", "its database's password"),
        ("other: {placeholder: other, value: {env: HOSTED-KEY}}", "use letters, digits and _"),
    ],
)
def test_a_secret_that_would_get_another_value_in_the_stack_is_refused(compose, secret, words):
    done = compose(f"{RULES}  {secret}\n")
    assert done.exit_code == 1 and words in done.output


def test_a_server_is_not_given_the_proxy_of_dockers_own_settings(compose):
    compose()
    variables = stack()["services"]["mail"]["environment"]
    assert variables["HTTPS_PROXY"] == variables["all_proxy"] == ""


def test_a_folder_beside_the_stack_may_be_mounted_before_it_exists(compose):
    compose(with_server("a: {image: 'a:1', container: {mounts: [{source: stack/data, target: /d, writable: true}]}}"))
    assert stack()["services"]["a"]["volumes"][1]["source"] == "./data"


def test_a_stack_that_was_written_by_hand_is_not_overwritten(compose):
    Path("stack").mkdir()
    Path("stack/compose.yaml").write_text("services: {}")
    assert "was written by hand" in compose().output
    assert Path("stack/compose.yaml").read_text() == "services: {}"
