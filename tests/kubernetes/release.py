"""The chart, installed as the guide says, and used as an agent, an operator and a server would."""

import base64
import json
import socket
import subprocess
from types import SimpleNamespace

import httpx2

from tests.kubernetes.cluster import ROOT
from tests.support import agents
from tests.support.instance import SLUICEGATE
from tests.support.witness import PROBE

ADMIN_TOKEN = "admin-token-of-the-cluster"


def name_of(pod):
    return pod["metadata"]["name"]


def status_of(pod, container):
    statuses = [*pod["status"].get("initContainerStatuses", ()), *pod["status"].get("containerStatuses", ())]
    return next((each for each in statuses if each["name"] == container), {})


def _gateway(where):
    address = where if isinstance(where, str) else f"{where['status']['podIP']}:15082"
    return SimpleNamespace(listeners={"mcp": address})


class Release:
    def __init__(self, cluster, keys, values):
        self.cluster, self.keys = cluster, {"admin-token": ADMIN_TOKEN, **keys}
        (cluster.folder / "values.json").write_text(json.dumps(values))

    def set_keys(self, **changes):
        """None removes one."""
        self.keys = {key: value for key, value in (self.keys | changes).items() if value}
        data = {key: base64.b64encode(value.encode()).decode() for key, value in self.keys.items()}
        self.cluster.apply("Secret", "sluicegate", data=data)

    def install(self, rules):
        """Or upgrade."""
        folder = self.cluster.folder
        (folder / "rules.yaml").write_text(rules)
        (folder / "rules.json").write_bytes(
            subprocess.check_output([*SLUICEGATE, "helm", "--rules", folder / "rules.yaml"])
        )
        files = [f"--values={folder}/{name}.json" for name in ("values", "rules")]
        self.cluster.run("helm", "upgrade", "--install", "gate", ROOT / "charts/sluicegate", *files)

    def pods(self, server, count=1, besides=()):
        """Waits until just so many take calls. With no server, the console's."""
        selector = f"sluicegate/server={server}" if server else "app.kubernetes.io/component=console"

        def settled():
            pods = self.cluster.ready(selector)
            return len(pods) == count and set(map(name_of, pods)).isdisjoint(map(name_of, besides)) and pods

        return self.cluster.until(settled, f"{count} pods of {selector}")

    def service(self, name):
        """Its address, once kube-proxy leads it to a pod."""
        [service] = self.cluster.get("services", fieldSelector=f"metadata.name={name}")
        address = f"{service['spec']['clusterIP']}:{service['spec']['ports'][0]['port']}"

        def answers():
            try:
                with self.cluster.network.entered():
                    return httpx2.get(f"http://{address}/healthz", trust_env=False, timeout=5)
            except httpx2.TransportError:
                return None

        self.cluster.until(answers, f"the Service {name}")
        return address

    def wait(self):
        for server, count in (("mailer", 2), ("fetcher", 1), ("helpdesk", 1), ("hosted", 1), (None, 1)):
            self.pods(server, count)
        self.console = self.service("gate")

    def admin(self, method, path, **options):
        headers = {"Authorization": f"Bearer {ADMIN_TOKEN}"}
        with self.cluster.network.entered():
            url = f"http://{self.console}{path}"
            response = httpx2.request(method, url, headers=headers, trust_env=False, timeout=60, **options)
        assert response.is_success, response.text
        return response.json()

    def session(self, **fields):
        return self.admin("POST", "/v1/sessions", json=fields)

    def call(self, where, session, server, tool, arguments):
        """With the official client, at a Service's address or at one pod."""
        with self.cluster.network.entered():
            return agents.call(_gateway(where), session, server, tool, arguments)

    def post(self, where, session, server, tool, arguments):
        """The text of a call that is one request, and so meets one pod."""
        with self.cluster.network.entered():
            response = agents.post(
                _gateway(where), session, server, "tools/call", {"name": tool, "arguments": arguments}
            )
        return agents.message_in(response)["result"]["content"][0]["text"]

    def accepts(self, pod):
        """Whether its gateway is open."""
        with self.cluster.network.entered(), socket.socket() as client:
            client.settimeout(5)
            return client.connect_ex((pod["status"]["podIP"], 15082)) == 0

    def inside(self, pod, container, *command):
        return self.cluster.run("kubectl", "exec", name_of(pod), f"--container={container}", "--", *command).stdout

    def probe(self, pod, *probes, container="server"):
        """What each probe came to. See probe.py."""
        return json.loads(self.inside(pod, container, "python", "-c", PROBE, json.dumps(probes)))
