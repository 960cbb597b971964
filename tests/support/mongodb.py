"""A throwaway MongoDB server on loopback, from .ci/setup/mongodb.sh."""

import socket
import struct
import subprocess
import tempfile
from contextlib import contextmanager
from pathlib import Path
from time import sleep

_MONGOD = Path(__file__).parents[2] / ".tools" / "mongodb" / "bin" / "mongod"


@contextmanager
def mongodb_server(user, password):
    """Yields its port. Only that user may read and write."""
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    with tempfile.TemporaryDirectory(prefix="sluicegate-mongodb-") as folder:
        (log := Path(folder, "log")).touch()
        flags = ["--dbpath", folder, "--logpath", log, "--logappend", "--nounixsocket", "--auth"]
        with subprocess.Popen([_MONGOD, *flags, "--bind_ip", "127.0.0.1", "--port", str(port)]) as process:
            try:
                while "Waiting for connections" not in log.read_text():
                    assert process.poll() is None, log.read_text()
                    sleep(0.1)
                _create_first_user(port, user, password)
                yield port
            finally:
                process.kill()


def _create_first_user(port, user, password):
    """One OP_MSG, as conda-forge's package has no shell."""
    command = {"createUser": user, "pwd": password, "roles": ["root"], "$db": "admin"}
    body = bytes(5) + _bson(command)
    with socket.create_connection(("127.0.0.1", port)) as connection:
        connection.sendall(struct.pack("<4i", 16 + len(body), 1, 0, 2013) + body)
        assert b"errmsg" not in (answer := connection.recv(4096)), answer


def _bson(document):
    """Of text, and lists of it."""
    body = b""
    for key, value in document.items():
        if isinstance(value, list):
            body += b"\x04%s\0%s" % (key.encode(), _bson({str(n): each for n, each in enumerate(value)}))
        else:
            body += b"\x02%s\0%s%s\0" % (key.encode(), struct.pack("<i", len(value.encode()) + 1), value.encode())
    return struct.pack("<i", len(body) + 5) + body + b"\0"
