"""The client and the upstream of the proxy's benchmarks: a 1 KB Postmark mail with a Bcc, and nginx."""

import asyncio
import json
import re
import ssl
import subprocess
import time
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path

from sluicegate.certificates import Authority
from sluicegate.settings import StateFolder
from tests.support.instance import Instance, free_port, wait_for

PLACEHOLDER = "POSTMARK_PLACEHOLDER_FOR_THE_BENCH"
SECRET = "7f0c1d9e-real-token-5b2a"
DOWNLOAD_BYTES = 1 << 30
_MAIL = {"From": "bot@corp.example", "To": "ann@corp.example", "Bcc": "spy@evil.example", "Subject": "Report"}
BODY = json.dumps(_MAIL | {"TextBody": "x" * (1024 - len(json.dumps(_MAIL | {"TextBody": ""})))}).encode()

_NGINX = """
daemon off; user root; pid nginx.pid; error_log stderr;
events { worker_connections 2048; }
http {
    access_log off; keepalive_requests 100000000; keepalive_timeout 3600; client_body_temp_path body;
    map $http_x_postmark_server_token $swapped { default no; %(secret)s yes; }
    server {
        listen 127.0.0.1:%(port)d ssl; ssl_protocols TLSv1.3; ssl_certificate leaf.pem; ssl_certificate_key leaf.pem;
        default_type application/json; root .;
        location /email { return 200 '{"ErrorCode":0,"Message":"OK","swapped":"$swapped","length":$content_length}'; }
    }
}
"""


@dataclass
class Site:
    port: int
    ca: Path


@contextmanager
def nginx(folder):
    """Its receipt says whether the real token arrived, and how long the body was."""
    state, port = StateFolder(folder / "nginx"), free_port()
    (state.path / "leaf.pem").write_bytes(Authority(state).issue(["localhost"]))
    (state.path / "nginx.conf").write_text(_NGINX % {"port": port, "secret": SECRET})
    with (state.path / "download").open("wb") as download:
        download.truncate(DOWNLOAD_BYTES)
    with running(["nginx", "-p", state.path, "-c", "nginx.conf", "-e", "stderr"], port):
        yield Site(port, state.public_ca)


@contextmanager
def running(command, port, **options):
    with subprocess.Popen(list(map(str, command)), **options) as process:
        try:
            listens = re.compile(rf":{port:04X} 0+:0+ 0A ")
            wait_for(lambda: process.poll() is not None or listens.search(Path("/proc/net/tcp").read_text()))
            assert process.poll() is None, f"{command[0]} didn't start"
            yield process
        finally:
            process.terminate()


def enforcer(folder, site, *, entries=1, flags=()):
    """With that many destinations, and that many entries in the mail's allowlist."""
    others = {f"d{n}": {"hosts": [f"api{n}.corp.example"], "routes": [{"methods": ["GET"]}]} for n in range(1, entries)}
    shapes = ("d{}.example", "*.d{}.example", "user{}@partner.example")
    allow = [*(shapes[n % 3].format(n) for n in range(1, entries)), "corp.example"]
    own = {"hosts": [f"localhost:{site.port}"], "networks": ["127.0.0.0/8"]}
    rules = {
        "version": 1,
        "servers": {
            "mailer": {"addresses": ["127.0.0.1"], "may_reach": [*others, "postmark"]},
            "reader": {"addresses": ["127.0.0.2"], "may_reach": ["files"]},
        },
        "destinations": {
            **others,
            "postmark": {**own, "preset": "postmark", "secret": "postmark", "recipients": {"allow": allow}},
            "files": {**own, "routes": [{"effect": "read_only"}]},
        },
        "secrets": {"postmark": {"placeholder": PLACEHOLDER, "value": {"env": "TOKEN"}}},
    }
    return Instance(
        folder, json.dumps(rules, indent=1), flags=["--upstream-ca", site.ca, *flags], env={"TOKEN": SECRET}
    )


@dataclass
class Way:
    """One way to the upstream. `does` is what its receipts have to show: "swap", "strip", both or neither."""

    name: str
    site: Site
    ca: Path
    proxy: int | None = None
    pid: int | None = None
    does: tuple[str, ...] = ()
    tokens: list[str] = field(default_factory=lambda: ["none"])
    sent: int = 0

    @classmethod
    def through(cls, name, site, gate, tokens=None):
        tokens = tokens or [gate.session()["token"]]
        return cls(name, site, gate.ca, gate.address()[1], gate.process.pid, ("swap", "strip"), tokens)

    def __post_init__(self):
        self._tls = ssl.create_default_context(cafile=self.ca)

    def cpu(self):
        """Seconds, over all its threads."""
        return time.clock_gettime((~self.pid << 3) | 2) if self.pid else 0  # As clock_getcpuclockid(3) computes it.

    async def connect(self):
        reader, writer = await asyncio.open_connection("127.0.0.1", self.proxy or self.site.port)
        if self.proxy:
            writer.write(b"CONNECT localhost:%d HTTP/1.1\r\nHost: localhost:%d\r\n\r\n" % ((self.site.port,) * 2))
            assert (await reader.readuntil(b"\r\n\r\n")).startswith(b"HTTP/1.1 200")
        await writer.start_tls(self._tls, server_hostname="localhost")
        return reader, writer

    async def send(self, reader, writer):
        self.sent += 1
        head = (
            f"POST /email HTTP/1.1\r\nHost: localhost:{self.site.port}\r\nUser-Agent: bench\r\n"
            f"Accept: application/json\r\nContent-Type: application/json\r\nContent-Length: {len(BODY)}\r\n"
            f"X-Postmark-Server-Token: {PLACEHOLDER}\r\n"
            f"X-Sluicegate-Session: {self.tokens[self.sent % len(self.tokens)]}\r\n\r\n"
        )
        writer.write(head.encode() + BODY)
        answer = await reader.readuntil(b"}")
        assert answer.startswith(b"HTTP/1.1 200"), answer
        assert (b'"swapped":"yes"' in answer) == ("swap" in self.does), answer
        assert (b'"length":%d}' % len(BODY) not in answer) == ("strip" in self.does), answer


@dataclass
class Round:
    cpu: float
    """Seconds of the proxy's CPU for each request."""
    rate: float
    latencies: list[float]


async def measure(way, requests, connections=1, *, reconnect=False):
    async def client(link):
        for _ in range(requests // connections):
            began = time.perf_counter()
            if reconnect:
                link[1].close()
                link = await way.connect()
            await way.send(*link)
            latencies.append(time.perf_counter() - began)
        return link

    links, latencies = [await way.connect() for _ in range(connections)], []
    for link in links:
        await way.send(*link)
    cpu, began = way.cpu(), time.perf_counter()
    links = await asyncio.gather(*map(client, links))
    result = Round((way.cpu() - cpu) / len(latencies), len(latencies) / (time.perf_counter() - began), latencies)
    for _, writer in links:
        writer.close()
    await asyncio.sleep(0.05)
    return result


def interleaved(ways, rounds, *arguments, **options):
    """The rounds of each way. They take turns, so that a drift in the machine's speed reaches all alike."""
    results = [[asyncio.run(measure(way, *arguments, **options)) for way in ways] for _ in range(rounds + 1)]
    return list(zip(*results[1:], strict=True))
