"""The least that a Python proxy can do for the benchmark's mail: TLS on both sides, a JSON edit and a hashed log row.

It has no rules and checks nothing, so it is only a floor to measure against.

    python -m bench.relay PORT PEM UPSTREAM_CA DATABASE PLACEHOLDER SECRET
"""

import asyncio
import hashlib
import json
import re
import sqlite3
import ssl
import sys
import time
from contextlib import closing, suppress

_LENGTH = re.compile(rb"Content-Length: (\d+)")


async def read_message(reader):
    head = await reader.readuntil(b"\r\n\r\n")
    return head, await reader.readexactly(int(_LENGTH.search(head)[1]))


async def serve(port, pem, upstream_ca, database, placeholder, secret):
    to_client, to_upstream = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER), ssl.create_default_context(cafile=upstream_ca)
    to_client.load_cert_chain(pem)
    log, link = sqlite3.connect(database, isolation_level=None), ""
    log.executescript("PRAGMA journal_mode = WAL; PRAGMA synchronous = NORMAL; CREATE TABLE log (hash, body)")

    def edited(head, body):
        nonlocal link
        mail = json.loads(body)
        row = {"at": time.time(), "to": mail["To"], "removed": mail.pop("Bcc"), "of": hashlib.sha256(body).hexdigest()}
        text, body = json.dumps(row), json.dumps(mail).encode()
        link = hashlib.sha256((link + text).encode()).hexdigest()
        log.execute("INSERT INTO log VALUES (?, ?)", (link, text))
        return (
            _LENGTH.sub(b"Content-Length: %d" % len(body), head.replace(placeholder.encode(), secret.encode())) + body
        )

    async def relay(reader, writer):
        with closing(writer), suppress(asyncio.IncompleteReadError, ConnectionError):
            port = int((await reader.readuntil(b"\r\n\r\n")).split()[1].partition(b":")[2])
            writer.write(b"HTTP/1.1 200 Connection established\r\n\r\n")
            await writer.start_tls(to_client)
            answers, upstream = await asyncio.open_connection(
                "127.0.0.1", port, ssl=to_upstream, server_hostname="localhost"
            )
            with closing(upstream):
                while True:
                    upstream.write(edited(*await read_message(reader)))
                    writer.write(b"".join(await read_message(answers)))

    await (await asyncio.start_server(relay, "127.0.0.1", int(port))).serve_forever()


if __name__ == "__main__":
    asyncio.run(serve(*sys.argv[1:]))
