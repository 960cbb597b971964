"""A throwaway PostgreSQL server on loopback, from Debian's package."""

import os
import shutil
import signal
import socket
import subprocess
import tempfile
import time
from contextlib import contextmanager, suppress
from itertools import count
from pathlib import Path

PASSWORD = "pg-s3cret-for-tests"


def _program(name):
    found = sorted(Path("/usr/lib/postgresql").glob(f"*/bin/{name}"))
    return str(found[-1]) if found else name


class PostgresServer:
    """`with PostgresServer() as server:`, then `server.new_database()` for the URL of an empty database."""

    def __init__(self, *, fsync=False):
        self._fsync = fsync
        self._names = count()
        self._process = None
        # PostgreSQL refuses to run as root.
        self._user = {"user": "postgres", "group": "postgres", "extra_groups": []} if os.geteuid() == 0 else {}

    def __enter__(self):
        self.folder = Path(tempfile.mkdtemp(prefix="sluicegate-pg-"))
        (self.folder / "password").write_text(PASSWORD)
        if self._user:
            for path in (self.folder, self.folder / "password"):
                shutil.chown(path, "postgres")
        options = ["--no-sync", "--no-locale", "-E", "UTF8", "-U", "gate", "-A", "scram-sha-256", "--pwfile=password"]
        initdb = [_program("initdb"), *options, "data"]
        subprocess.run(initdb, cwd=self.folder, check=True, stdout=subprocess.DEVNULL, **self._user)
        with socket.create_server(("127.0.0.1", 0)) as free:
            self.port = free.getsockname()[1]
        self.start()
        return self

    def __exit__(self, *_):
        self.stop()
        shutil.rmtree(self.folder)

    def start(self):
        command = [_program("postgres"), "-D", "data", "-h", "127.0.0.1", "-p", str(self.port), "-k", ""]
        command += [] if self._fsync else ["-F"]
        with (self.folder / "log").open("a") as log:
            self._process = subprocess.Popen(command, cwd=self.folder, stdout=log, stderr=log, **self._user)
        ready = [_program("pg_isready"), "-q", "-h", "127.0.0.1", "-p", str(self.port)]
        while subprocess.run(ready).returncode:
            assert self._process.poll() is None, (self.folder / "log").read_text()
            time.sleep(0.05)

    def stop(self):
        """Drops every connection and shuts down."""
        self._process.send_signal(signal.SIGINT)
        self._process.wait(60)

    @contextmanager
    def frozen(self):
        """The server keeps its connections and answers nothing, as behind a broken network."""
        parent = self._process.pid
        os.kill(parent, signal.SIGSTOP)
        children = [int(pid) for pid in Path(f"/proc/{parent}/task/{parent}/children").read_text().split()]
        try:
            _signal(children, signal.SIGSTOP)
            yield
        finally:
            _signal([*children, parent], signal.SIGCONT)

    def url(self, database):
        return f"postgresql://gate:{PASSWORD}@127.0.0.1:{self.port}/{database}"

    def new_database(self):
        name = f"test{next(self._names)}"
        psql(self.url("postgres"), f"CREATE DATABASE {name}")
        return self.url(name)


@contextmanager
def pgbouncer(server, mode):
    """Debian's PgBouncer in front of `server`. Yields a function that turns a database's URL into one through it."""
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    (server.folder / "users").write_text(f'"gate" "{PASSWORD}"')
    (server.folder / f"{mode}.ini").write_text(
        f"[databases]\n* = host=127.0.0.1 port={server.port}\n"
        f"[pgbouncer]\nlisten_addr = 127.0.0.1\nlisten_port = {port}\nunix_socket_dir =\npool_mode = {mode}\n"
        "auth_type = scram-sha-256\nauth_file = users\nserver_round_robin = 1\n"
        f"default_pool_size = {3 if mode == 'transaction' else 40}\n"
    )
    command = ["/usr/sbin/pgbouncer", "-q", f"{mode}.ini"]
    with subprocess.Popen(command, cwd=server.folder, **server._user) as process:
        try:
            while subprocess.run([_program("pg_isready"), "-q", "-h", "127.0.0.1", "-p", str(port)]).returncode:
                assert process.poll() is None
                time.sleep(0.05)
            yield lambda url: url.replace(f":{server.port}/", f":{port}/")
        finally:
            process.kill()


def _signal(pids, number):
    for pid in pids:
        with suppress(ProcessLookupError):
            os.kill(pid, number)


def psql(url, sql):
    command = [_program("psql"), "-XAtq", "-v", "ON_ERROR_STOP=1", url, "-c", sql]
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout.strip()
