"""`sluicegate helm`, and what the chart makes of its values. tests/kubernetes runs them."""

import json
import subprocess
from dataclasses import replace
from pathlib import Path

import pytest
from click.testing import CliRunner

from sluicegate.access.oidc_settings import read_settings
from sluicegate.cli import main
from sluicegate.deploy import pod, pod_rules
from sluicegate.errors import OperatorError
from sluicegate.policy.load.loading import load_policy
from sluicegate.policy.load.yaml_source import read_yaml
from sluicegate.settings import Address, Settings, StateFolder
from tests.support.rules import policy_of

ROOT = Path(__file__).parents[2]
DIGEST = "sha256:" + "ab" * 32
RULES = """
version: 1
servers:
  Git_Hub: {image: "hub:1", may_reach: [hub], mcp: {preset: github, lock: hub.json}}
  db:
    image: db:1
    mcp:
      entrypoint: [db]
      args: ["--password=${secret:db}", "$(HOME)"]
      user: "1000000:5"
      mounts: [{target: /data, volume: rows, writable: true}]
destinations: {hub: {preset: github, secret: hub}}
approvals: {webhook: {secret: chat}}
secrets:
  hub:
    placeholder: stand-in
    value: {vault: {url: "https://vault.example", path: a, field: b, token: {file: keys/vault}}}
  db: {placeholder: db, value: {env: DB}}
  chat: {placeholder: chat, value: {env: CHAT}}
# Zoë's 🔑 {{ .Release.Name }} <b>
"""


@pytest.fixture
def helm(tmp_path):
    (tmp_path / "hub.json").write_text(json.dumps({"tools": [], "image": f"hub:1@{DIGEST}"}))

    def run(rules):
        (tmp_path / "my rules").write_text(rules, encoding="utf-8-sig", newline="\r\n")
        return CliRunner().invoke(main, ["helm", "--rules", str(tmp_path / "my rules")])

    return run


def test_a_pod_gets_its_presets_placeholder_its_locked_image_and_only_its_own_keys(helm):
    hub, db = json.loads(helm(RULES).stdout)["rules"]["servers"]
    assert (hub["label"], hub["keys"], db["keys"]) == ("git-hub", ["CHAT", "vault"], ["CHAT", "DB"])
    assert hub["container"]["image"] == f"hub:1@{DIGEST}"
    assert {"name": "GITHUB_PERSONAL_ACCESS_TOKEN", "value": "stand-in"} in hub["container"]["env"]
    assert db["container"]["args"] == ["--password=$(SLUICEGATE_SECRET_0)", "$$(HOME)"]


def test_only_a_hosted_server_that_signs_in_gets_the_key_of_the_logins(helm):
    rules = "version: 1\nservers: {a: {mcp: {url: 'https://a.example/mcp'}}, b: {image: b, mcp: {port: 80}}}"
    assert [each["keys"] for each in json.loads(helm(rules).stdout)["rules"]["servers"]] == [["logins-key"], []]


def test_a_sidecar_reads_nested_sources_from_its_keys_and_its_lock_from_the_config_map(helm, tmp_path, monkeypatch):
    helm(RULES)
    monkeypatch.setattr(pod_rules, "KEYS", tmp_path)
    for key in ("CHAT", "vault"):
        (tmp_path / key).touch()
    whole = load_policy(tmp_path / "my rules").rules
    rules = pod_rules.for_sidecar(whole, "Git_Hub", Path("/rules"))
    files = {source.file for secret in rules.secrets.values() for source in secret.sources() if not source.vault}
    assert files == {f"{tmp_path}/CHAT", f"{tmp_path}/vault"}
    assert {name: each.mcp.lock for name, each in rules.servers.items()} == {
        "Git_Hub": Path("/rules/Git_Hub.lock.json")
    }
    assert pod_rules.for_sidecar(whole, "removed", Path("/rules")).servers == {}


@pytest.mark.parametrize(
    ("written", "said"),
    [
        ("servers: {a: {mcp: {command: [x]}}}", "give it an image"),
        ("servers: {a: {addresses: [10.0.0.1], mcp: {url: 'http://10.0.0.1/mcp'}}}", "give it an image"),
        ("servers: {a: {image: a, mcp: {user: '010001'}}}", "is Sluicegate's"),
        ("servers: {a: {image: a, mcp: {user: node}}}", "is a number"),
        ("servers: {a: {image: a, mcp: {user: '4294977297'}}}", "is a number"),
        ("servers: {a: {image: a, agent: true}}", "a pod of your own"),
        ("servers: {a: {image: a, mcp: {port: 3128}}}", "give the server another"),
        ("servers: {a: {image: a, mcp: {share: [/srv]}}}", "PersistentVolumeClaim"),
        (f"servers: {{a: {{image: 'a@{DIGEST}', mcp: {{lock: gone.json}}}}}}", "pins lock"),
        ("servers: {a.b: {image: a}, A_b: {image: a}}", "rename one"),
        (
            "secrets: {a: {placeholder: a, value: {file: a/key}}, b: {placeholder: b, value: {file: b/key}}}",
            "rename one",
        ),
        ("secrets: {shop: {placeholder: a, value: {file: keys/postgres-url}}}", "is Sluicegate's own"),
        ("secrets: {crm: {placeholder: a, value: {env: admin-token}}}", "is Sluicegate's own"),
        ("#" * 1_000_000, "1 MB"),
    ],
    ids=lambda text: text[-30:],
)
def test_what_cannot_run_in_a_pod_gets_one_line(helm, written, said):
    done = helm(f"version: 1\n{written}")
    [line] = done.stderr.splitlines()
    assert (done.exit_code, done.stdout) == (1, "")
    assert said in line


def test_a_sidecar_starts_no_command_that_is_edited_into_its_rules():
    rules = policy_of("version: 1\nservers: {a: {mcp: {unsafe_command: [x]}}}").rules
    with pytest.raises(OperatorError, match="give it an image"):
        pod_rules.for_sidecar(rules, "a", Path("/rules"))


def test_a_pod_names_the_key_that_it_lacks(tmp_path, monkeypatch):
    monkeypatch.setattr(pod, "KEYS", tmp_path)
    settings = Settings(tmp_path, StateFolder(tmp_path), Address("127.0.0.1", 0), Address("127.0.0.1", 0))
    with pytest.raises(OperatorError, match="add the key postgres-url"):
        pod.sidecar(settings, "db")
    with pytest.raises(OperatorError, match="add the key admin-token"):
        pod.console(replace(settings, store="postgresql://"))


@pytest.fixture
def template(helm, tmp_path):
    (tmp_path / "rules.json").write_bytes(helm(RULES).stdout_bytes)

    def run(*flags):
        command = [ROOT / ".tools/kubernetes/env/bin/helm", "template", "gate", ROOT / "charts/sluicegate", *flags]
        return subprocess.run(command, cwd=tmp_path, env={"HOME": tmp_path}, capture_output=True, text=True)

    return run


@pytest.mark.system
def test_the_chart_keeps_the_rules_text_and_follows_the_settings(template):
    settings = "image=gate:1,secretKeys.DB.name=other,servers.db.replicas=2,networkPolicy.operators=null"
    done = template("--values=rules.json", f"--set={settings}")
    objects = [read_yaml("manifest", text.encode()).data for text in done.stdout.split("---\n")[1:]]
    made = {(each["kind"], each["metadata"]["name"]): each for each in objects}
    assert made["ConfigMap", "gate-rules"]["data"]["rules.yaml"] == RULES
    assert [name for kind, name in made if kind == "PodDisruptionBudget"] == ["gate-db"]
    assert made["NetworkPolicy", "gate-console"]["spec"]["ingress"] is None

    pod = made["Deployment", "gate-db"]["spec"]["template"]["spec"]
    [server] = pod["containers"]
    assert server["env"][0]["valueFrom"] == {"secretKeyRef": {"name": "other", "key": "DB"}}
    assert (server["securityContext"]["runAsUser"], server["command"][-3:]) == (
        1000000,
        ["serve", str(pod_rules.BRIDGE), "db"],
    )
    assert pod["volumes"][-1]["persistentVolumeClaim"] == {"claimName": "rows"}
    added = [each["securityContext"]["capabilities"]["add"] for each in (*pod["initContainers"], server)]
    assert added == [["NET_ADMIN"], [], []]


@pytest.mark.system
def test_with_a_tls_secret_only_sluicegates_containers_get_the_key_and_are_probed_over_tls(template):
    texts = template("--values=rules.json", "--set=image=gate:1,tlsSecret=gate-tls").stdout.split("---\n")[1:]
    made = [read_yaml("", text.encode()).data for text in texts]
    pods = [each["spec"]["template"]["spec"] for each in made if each["kind"] == "Deployment"]
    assert len(pods) == 3
    for spec in pods:
        assert {"name": "tls", "secret": {"secretName": "gate-tls"}} in spec["volumes"]
        [own] = [each for each in (*spec.get("initContainers", ()), *spec["containers"]) if "'tls'" in str(each)]
        assert own["name"] == "sluicegate"
        assert {"name": "SLUICEGATE_TLS_KEY", "value": "/etc/sluicegate/tls/tls.key"} in own["env"]
        assert {own[f"{kind}Probe"]["httpGet"]["scheme"] for kind in ("startup", "readiness", "liveness")} == {"HTTPS"}


@pytest.mark.system
def test_only_the_console_is_given_the_provider_and_its_secret(template, tmp_path):
    oidc = {"issuer": "https://login.corp.example", "client_id": "007", "console": "https://gate.corp.example"}
    (tmp_path / "own.json").write_text(json.dumps({"console": {"oidc": oidc | {"roles": {"viewer": ["On Call"]}}}}))
    texts = template("--values=rules.json", "--values=own.json", "--set=image=gate:1").stdout.split("---\n")[1:]
    made = {
        (each["kind"], each["metadata"]["name"]): each for each in (read_yaml("", text.encode()).data for text in texts)
    }
    [console] = made["Deployment", "gate"]["spec"]["template"]["spec"]["containers"]
    [name] = [each["value"].rpartition("/trust/")[2] for each in console["env"] if each["name"] == "SLUICEGATE_OIDC"]
    (tmp_path / name).write_text(made["ConfigMap", "gate-trust"]["data"][name])
    assert read_settings(tmp_path / name).role_of(["On Call"]) == "viewer"
    assert [key for key, each in made.items() if "oidc-secret" in str(each)] == [("Deployment", "gate")]
    assert "0.0.0.0/0" in str(made["NetworkPolicy", "gate-console"]["spec"]["egress"])


@pytest.mark.system
@pytest.mark.parametrize(
    ("flags", "said"),
    [
        (["--set=image=gate:1"], "run `sluicegate helm"),
        (["--values=rules.json"], "give --set image="),
        (["--values=rules.json", "--set=image=gate:1,servers.bd.replicas=2"], "no server bd"),
    ],
)
def test_the_chart_says_what_is_missing(template, flags, said):
    assert said in template(*flags).stderr.splitlines()[0]
