"""How reading and editing a send grows with its size, and what it costs other connections.

Run from the repository root: python -m bench.payloads
"""

import base64
import json
import os
import statistics
import tempfile
import time
import timeit
import tracemalloc
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from urllib.parse import urlencode

from secrets_broker.http import Request
from sluicegate.payloads import Kind, Target, read_messages
from tests.support.payloads import ALICE, FORM, SPY, format_of, multipart, post
from tests.support.providers import gate_for
from tests.support.upstream import Upstream

BLIND = {Target(Kind.MAIL, SPY)}
SMALL = {"From": "agent@corp.example", "To": ALICE, "Bcc": SPY, "Subject": "Report", "TextBody": "Lorem ipsum " * 75}
URLS = {
    "postmark": ("api.postmarkapp.com", "/email/batch"),
    "mailgun": ("api.mailgun.net", "/v3/corp.example/messages"),
    "gmail": ("gmail.googleapis.com", "/gmail/v1/users/me/messages/send"),
    "ses": ("email.us-east-1.amazonaws.com", "/"),
}


def cases():
    """Each is a title, a preset and a request with one Bcc in every message."""
    yield "JSON, 1 KB mail", "postmark", post([SMALL])
    for count in 50, 500:
        yield f"JSON, batch of {count}", "postmark", post([SMALL | {"To": f"u{n}@corp.example"} for n in range(count)])
    for megabytes in 2.5, 25:
        file = os.urandom(int(megabytes * 1e6))
        mail = f"To: {ALICE}\nBcc: {SPY}\nContent-Transfer-Encoding: base64\n\n".encode() + base64.encodebytes(file)
        attached = {"Attachments": [{"Name": "a.pdf", "Content": base64.b64encode(file).decode()}]}
        raw = urlencode({"Action": "SendRawEmail", "RawMessage.Data": base64.b64encode(mail)})
        size = f"{megabytes} MB attached"
        yield f"JSON, {size}", "postmark", post([SMALL | attached])
        yield f"multipart, {size}", "mailgun", multipart(("to", ALICE), ("bcc", SPY), ("attachment", file, "a.pdf"))
        yield f"MIME in JSON, {size}", "gmail", post({"raw": base64.urlsafe_b64encode(mail).decode()})
        yield f"MIME in a form, {size}", "ses", post(raw, FORM)


def read_and_edit(preset: str, request: Request) -> tuple[float, int]:
    """The best CPU time in seconds, and the peak of memory beyond the body itself."""
    format = format_of(preset, URLS[preset][1], "SendRawEmail" if preset == "ses" else None)

    def work():
        assert read_messages(format, request).without(BLIND) is not request

    number = max(1, 500_000 // len(request.body))
    seconds = min(timeit.repeat(work, timer=time.process_time, number=number, repeat=3)) / number
    tracemalloc.start()
    work()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return seconds, peak


def timed(client, preset: str, request: Request) -> float:
    start = time.perf_counter()
    response = client.post("https://{}{}".format(*URLS[preset]), data=request.body, headers=dict(request.headers))
    assert response.status_code == 200, response.text
    return time.perf_counter() - start


def through_proxy(sender, other, preset: str, request: Request) -> tuple[float, list[float]]:
    """How long the send takes, and each small send on another connection meanwhile."""
    small = post(json.dumps([SMALL]))
    with ThreadPoolExecutor(1) as pool:
        large = pool.submit(timed, sender, preset, request)
        waits = [timed(other, "postmark", small)]
        while not large.done():
            waits.append(timed(other, "postmark", small))
        return large.result(), waits


def main() -> None:
    print("| Send | Body, MB | Read and edit, ms | Extra memory, MB | Proxied, ms | Other send: median, worst ms |")
    print("|---|--:|--:|--:|--:|--:|")
    with (
        tempfile.TemporaryDirectory() as folder,
        Upstream(Path(folder, "upstream")) as upstream,
        gate_for(Path(folder, "gate"), upstream) as gate,
        gate.client() as sender,
        gate.client() as other,
    ):
        for title, preset, request in cases():
            seconds, peak = read_and_edit(preset, request)
            through_proxy(sender, other, preset, request)  # Opens the connections.
            total, waits = through_proxy(sender, other, preset, request)
            assert all(SPY.encode() not in received.body for received in upstream.received)
            upstream.reset()
            print(
                f"| {title} | {len(request.body) / 1e6:.3f} | {seconds * 1e3:.3f} | {peak / 1e6:.2f} "
                f"| {total * 1e3:.0f} | {statistics.median(waits) * 1e3:.0f}, {max(waits) * 1e3:.0f} |",
                flush=True,
            )


if __name__ == "__main__":
    main()
