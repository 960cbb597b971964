"""What the secrets broker costs, with 10 secrets and with 10,000. Run: python -m bench.broker"""

import asyncio
import base64
import json
import os
import random
import resource
import time
import zlib
from dataclasses import replace

from secrets_broker.http import Request
from sluicegate.enforcer.exposure import exposure_in
from sluicegate.enforcer.secret_swap import Credentials
from sluicegate.policy.credential_check import check_credential
from sluicegate.policy.models.secrets import Credential, Secret
from sluicegate.policy.plan import Plan
from tests.support.releases import each_of, head_of, release_of

ROUNDS = 5000
CHUNK = 64 * 1024
STREAM = 1 << 30
HEADERS = (
    ("Host", "api.postmarkapp.com"),
    ("User-Agent", "bench"),
    ("Accept", "application/json"),
    ("Accept-Encoding", "gzip"),
    ("Content-Type", "application/json"),
    ("Content-Length", "1024"),
)


async def no_dial(host, port):
    raise OSError("the benchmark calls nobody")


async def microseconds(step):
    started = time.process_time()
    for _ in range(ROUNDS):
        await step()
    return (time.process_time() - started) / ROUNDS * 1e6


async def stream_rate(scrubber, headers, chunks):
    """Megabytes released per second of CPU."""
    _, pieces = await release_of(scrubber).http_stream(head_of(headers), each_of(chunks))
    started = time.process_time()
    size = sum([len(piece) async for piece in pieces])
    return size / 1e6 / (time.process_time() - started)


async def measure(count):
    generator = random.Random(count)
    secrets = {}
    for number in range(count):
        os.environ[f"KEY_{number}"] = generator.randbytes(18).hex()
        secrets[f"s{number}"] = Secret(placeholder=f"placeholder-{number}", value={"env": f"KEY_{number}"})
    credentials = Credentials(None, no_dial)
    started = time.process_time()
    await credentials.load(secrets)
    figures = {"load, ms": (time.process_time() - started) * 1e3}

    credential = Credential(header="X-Postmark-Server-Token")
    headers = (*HEADERS, ("X-Postmark-Server-Token", "placeholder-7"))
    request = Request("POST", "https", "api.postmarkapp.com", 443, "/email", headers, bytes(1024))
    text = base64.encodebytes(generator.randbytes(CHUNK))[:CHUNK]

    async def check():
        check_credential(credential, secrets["s7"], request)

    figures["check, µs"] = await microseconds(check)

    async def search():
        exposure_in(credentials.scrubber, replace(request, body=text[:1024]), None, Plan())

    figures["search 1 KB, µs"] = await microseconds(search)
    figures["swap, µs"] = await microseconds(lambda: credentials.swap("s7", credential, request, None))
    figures["release 200 bytes, µs"] = await microseconds(
        lambda: release_of(credentials.scrubber).http(head_of(HEADERS), text[:200])
    )
    echo = json.dumps(json.dumps({"text": text[:1000].decode(), "key": os.environ["KEY_7"]})).encode()

    async def mask():
        credentials.scrubber.bytes(echo)

    figures["mask an echo, µs"] = await microseconds(mask)
    before = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    figures["1 GB stream, MB/s"] = await stream_rate(credentials.scrubber, (), [text] * (STREAM // CHUNK))
    member = zlib.compress(text, wbits=31)
    figures["gzip stream, MB/s"] = await stream_rate(
        credentials.scrubber, (("Content-Encoding", "gzip"),), [member] * 2000
    )
    figures["peak memory added, MB"] = (resource.getrusage(resource.RUSAGE_SELF).ru_maxrss - before) / 1024
    return figures


def main():
    few, many = asyncio.run(measure(10)), asyncio.run(measure(10_000))
    print(f"{'secrets':<24}{10:>10}{10_000:>10}")
    for name in few:
        print(f"{name:<24}{few[name]:>10.1f}{many[name]:>10.1f}")


if __name__ == "__main__":
    main()
