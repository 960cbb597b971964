"""The client and the upstream of the proxy's benchmarks: a 1 KB Postmark mail with a Bcc, and nginx."""

import asyncio
import json
import re
import ssl
import subprocess
import time
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

import h2.config
import h2.connection
import h2.events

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
    ssl_protocols TLSv1.3; ssl_certificate leaf.pem; ssl_certificate_key leaf.pem; proxy_temp_path proxied;
    # Over HTTP/2, `return` would answer before the body has come and reset the stream. `proxy_pass` reads it first.
    server { listen 127.0.0.1:%(http2_port)d ssl http2; location / { proxy_pass http://unix:%(socket)s:; } }
    server {
        listen 127.0.0.1:%(port)d ssl; listen unix:%(socket)s;
        default_type application/json; root .;
        location /email { return 200 '{"ErrorCode":0,"Message":"OK","swapped":"$swapped","length":$content_length}'; }
    }
}
"""


@dataclass
class Site:
    port: int
    http2_port: int
    """The other port speaks only HTTP/1.1."""
    ca: Path
    pem: Path
    """Its key and certificate."""


@contextmanager
def nginx(folder):
    """Its receipt says whether the real token arrived, and how long the body was."""
    state, port, http2_port = StateFolder(folder / "nginx"), free_port(), free_port()
    (state.path / "leaf.pem").write_bytes(Authority(state).issue(["localhost"]))
    settings = {"port": port, "http2_port": http2_port, "socket": state.path / "socket", "secret": SECRET}
    (state.path / "nginx.conf").write_text(_NGINX % settings)
    with (state.path / "download").open("wb") as download:
        download.truncate(DOWNLOAD_BYTES)
    with running(["nginx", "-p", state.path, "-c", "nginx.conf", "-e", "stderr"], port):
        yield Site(port, http2_port, state.public_ca, state.path / "leaf.pem")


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
    own = {"hosts": [f"localhost:{site.port}", f"localhost:{site.http2_port}"], "networks": ["127.0.0.0/8"]}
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
        self._tls = {http2: ssl.create_default_context(cafile=self.ca) for http2 in (False, True)}
        self._tls[True].set_alpn_protocols(["h2"])

    def cpu(self):
        """Seconds, over all its threads."""
        return time.clock_gettime((~self.pid << 3) | 2) if self.pid else 0  # As clock_getcpuclockid(3) computes it.

    async def connect(self, http2=False, http2_host=False):
        port = self.site.http2_port if http2 or http2_host else self.site.port
        reader, writer = await asyncio.open_connection("127.0.0.1", self.proxy or port)
        if self.proxy:
            writer.write(b"CONNECT localhost:%d HTTP/1.1\r\nHost: localhost:%d\r\n\r\n" % (port, port))
            assert (await reader.readuntil(b"\r\n\r\n")).startswith(b"HTTP/1.1 200")
        await writer.start_tls(self._tls[http2], server_hostname="localhost")
        return (Http2Client if http2 else Http1Client)(reader, writer, f"localhost:{port}")

    async def send(self, client):
        self.sent += 1
        headers = [
            ("User-Agent", "bench"),
            ("Accept", "application/json"),
            ("Content-Type", "application/json"),
            ("Content-Length", str(len(BODY))),
            ("X-Postmark-Server-Token", PLACEHOLDER),
            ("X-Sluicegate-Session", self.tokens[self.sent % len(self.tokens)]),
        ]
        receipt = await client.post(headers)
        assert b'"Message":"OK"' in receipt, receipt
        assert (b'"swapped":"yes"' in receipt) == ("swap" in self.does), receipt
        assert (b'"length":%d}' % len(BODY) not in receipt) == ("strip" in self.does), receipt


class Http1Client:
    def __init__(self, reader, writer, host):
        self._reader, self._writer, self._host = reader, writer, host

    async def post(self, headers):
        lines = ["POST /email HTTP/1.1", f"Host: {self._host}", *map(": ".join, headers), "\r\n"]
        self._writer.write("\r\n".join(lines).encode() + BODY)
        return await self._reader.readuntil(b"}")

    def close(self):
        self._writer.close()


class Http2Client:
    """Several tasks may post at once, each on a stream of its own."""

    def __init__(self, reader, writer, host):
        assert writer.get_extra_info("ssl_object").selected_alpn_protocol() == "h2"
        self._reader, self._writer, self._host = reader, writer, host
        self._h2 = h2.connection.H2Connection(h2.config.H2Configuration(validate_outbound_headers=False))
        self._h2.initiate_connection()
        self._answers = {}
        self._arrived = asyncio.Event()
        self._reading = asyncio.create_task(self._read())

    async def post(self, headers):
        while self._h2.outbound_flow_control_window < len(BODY):
            await self._arrived.wait()
        stream = self._h2.get_next_available_stream_id()
        start = [(":method", "POST"), (":scheme", "https"), (":authority", self._host), (":path", "/email")]
        self._h2.send_headers(stream, start + headers)
        self._h2.send_data(stream, BODY, end_stream=True)
        self._writer.write(self._h2.data_to_send())
        body, ended = self._answers[stream] = bytearray(), asyncio.Event()
        await ended.wait()
        del self._answers[stream]
        return body

    def close(self):
        self._reading.cancel()
        self._writer.close()

    async def _read(self):
        try:
            while data := await self._reader.read(1 << 16):
                for event in self._h2.receive_data(data):
                    if isinstance(event, h2.events.DataReceived):
                        self._answers[event.stream_id][0].extend(event.data)
                        self._h2.acknowledge_received_data(event.flow_controlled_length, event.stream_id)
                    elif isinstance(event, h2.events.StreamEnded | h2.events.StreamReset):
                        self._answers[event.stream_id][1].set()
                self._writer.write(self._h2.data_to_send())
                self._arrived.set()
                self._arrived.clear()
        finally:
            for _, ended in self._answers.values():
                ended.set()


@dataclass
class Round:
    cpu: float
    """Seconds of the proxy's CPU for each request."""
    rate: float
    latencies: list[float]


async def measure(way, requests, at_once=1, *, reconnect=False, http2=False, http2_host=False):
    """`at_once` is a number of connections, or over HTTP/2 of streams in one connection.

    With `http2_host`, the client speaks HTTP/1.1 to a host that offers both versions.
    """

    async def sending(client):
        for _ in range(requests // at_once):
            began = time.perf_counter()
            if reconnect:
                client.close()
                client = await connect()
            await way.send(client)
            latencies.append(time.perf_counter() - began)
        return client

    connect = partial(way.connect, http2, http2_host)
    clients = [await connect()] * at_once if http2 else [await connect() for _ in range(at_once)]
    await asyncio.gather(*map(way.send, clients))
    latencies, cpu, began = [], way.cpu(), time.perf_counter()
    clients = await asyncio.gather(*map(sending, clients))
    result = Round((way.cpu() - cpu) / len(latencies), len(latencies) / (time.perf_counter() - began), latencies)
    for client in clients:
        client.close()
    await asyncio.sleep(0.05)
    return result


def interleaved(ways, rounds, *arguments, **options):
    """The rounds of each way. They take turns, so that a drift in the machine's speed reaches all alike."""
    results = [[asyncio.run(measure(way, *arguments, **options)) for way in ways] for _ in range(rounds + 1)]
    return list(zip(*results[1:], strict=True))
