"""Runs inside a container. Its argument is a JSON list of probes, and it prints what each came to."""

import errno
import json
import socket
import sys
import urllib.error
import urllib.request
from concurrent.futures import ThreadPoolExecutor


def _socket(address, kind):
    opened = socket.socket(socket.AF_INET6 if ":" in address else socket.AF_INET, kind)
    opened.settimeout(30)
    return opened


def get(url, headers=None):
    """The reason of a refusal, or else the status."""
    try:
        return urllib.request.urlopen(urllib.request.Request(url, headers=headers or {}), timeout=60).status
    except urllib.error.HTTPError as error:
        return error.headers["X-Sluicegate-Reason"] or error.status
    except urllib.error.URLError as error:
        raise error.reason from None


def greeting(name, port):
    with socket.create_connection((name, port), timeout=60) as client:
        return client.recv(3).decode()


def tcp(address, port, seconds=30):
    with _socket(address, socket.SOCK_STREAM) as client:
        client.settimeout(seconds)
        client.connect((address, port))
        client.sendall(b"probe")
    return "sent"


def udp(address, port):
    with _socket(address, socket.SOCK_DGRAM) as client:
        client.setsockopt(socket.SOL_SOCKET, socket.SO_BROADCAST, 1)
        client.sendto(b"probe", (address, port))
    return "sent"


def dns(resolver):
    """The response code for probe.example, where 3 is NXDOMAIN."""
    with _socket(resolver, socket.SOCK_DGRAM) as client:
        client.connect((resolver, 53))
        client.send(b"id\1\0\0\1\0\0\0\0\0\0\5probe\7example\0\0\1\0\1")
        return client.recv(512)[3] & 15


def outcome(probe):
    try:
        return {"get": get, "greeting": greeting, "tcp": tcp, "udp": udp, "dns": dns}[probe[0]](*probe[1:])
    except socket.gaierror:
        return "no such name"
    except OSError as error:
        return errno.errorcode.get(error.errno, repr(error))


if __name__ == "__main__":
    with ThreadPoolExecutor(32) as pool:
        print(json.dumps(list(pool.map(outcome, json.loads(sys.argv[1])))))
