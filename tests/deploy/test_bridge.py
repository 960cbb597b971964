"""The bridge, in a root that holds nothing but a static busybox: no shell by that name, and no C library."""

import shutil
import socket
import subprocess
from contextlib import contextmanager
from pathlib import Path

import pytest

from sluicegate.deploy.bridge_files import MOUNTED, command, install
from tests.support.instance import wait_for
from tests.support.namespaces import Namespace

pytestmark = [pytest.mark.root, pytest.mark.system]

ADDRESS = ("127.0.0.1", 8000)
WHERE = "127.0.0.1:8000"
VARIABLES = {"PATH": "/bin:/usr/sbin:/usr/bin", "GREETING": "a b\n$c"}


@pytest.fixture(scope="module")
def root(tmp_path_factory):
    root = tmp_path_factory.mktemp("image")
    for name in ("bin", "proc", "dev", "app", MOUNTED[1:]):
        (root / name).mkdir(parents=True)
    (root / "dev/null").touch()
    shutil.copy("/bin/busybox", root / "bin")
    install(root / MOUNTED[1:])
    return root


class Container:
    def __init__(self, network, process):
        self.network, self.process = network, process
        wait_for(lambda: len(self.processes()) > 0 and Path(f"/proc/{self.processes()[0]}/root/app").exists())

    def processes(self, parent=None):
        parent = parent or self.process.pid
        try:
            children = Path(f"/proc/{parent}/task/{parent}/children").read_text().split()
        except OSError:
            return []
        return [each for child in children for each in (child, *self.processes(child))]

    def bridge(self, *arguments):
        inside = ["nsenter", f"--target={self.processes()[0]}", "--mount", "--pid", "--root"]
        return self.network.run(*inside, *command(*arguments))

    def connect(self):
        wait_for(lambda: self.bridge("listening", "8000").returncode == 0)
        with self.network.entered(), socket.create_connection(ADDRESS, 60) as connection:
            return connection.makefile("rwb", 0)


@contextmanager
def container(root, *words):
    start = ["unshare", "--pid", "--kill-child", "--mount-proc", f"--root={root}", "--wd=/app", *words]
    with Namespace() as network:
        with network.entered():
            process = subprocess.Popen(start, stdin=subprocess.PIPE, stdout=subprocess.DEVNULL, env=VARIABLES)
        with process:
            try:
                yield Container(network, process)
            finally:
                process.kill()


def test_each_connection_has_a_process_with_the_containers_arguments_and_variables(root):
    script = 'echo $$; printf "%s|" "$0" "$GREETING" "$LC_CTYPE"; echo; exec busybox cat'
    with (
        container(root, *command("serve", WHERE, "busybox", "sh", "-c", script, "é, 'x'")) as running,
        running.connect() as first,
        running.connect() as second,
    ):
        assert first.readline() != second.readline()
        assert (first.readline() + first.readline()).decode() == "é, 'x'|a b\n$c||\n"
        first.write(b"\xff\r\n")
        assert first.readline() == b"\xff\r\n"


def test_a_process_that_outstays_its_connection_is_ended_with_its_children(root):
    script = "trap '' TERM; busybox sleep 600 & echo started; wait"
    with container(root, *command("serve", WHERE, "busybox", "sh", "-c", script)) as running:
        with running.connect() as connection:
            assert connection.readline() == b"started\n"
            assert len(running.processes()) == 4
        wait_for(lambda: len(running.processes()) == 1)


def test_the_images_own_command_is_adopted_once(root):
    with container(root, "busybox", "sh", "-c", 'read -r line; echo "$line $0 $PWD $$"', "argument") as running:
        assert running.bridge("listening", "8000").returncode == 1
        assert [running.bridge("adopt", WHERE).returncode for _ in range(2)] == [0, 0]
        with running.connect() as connection:
            connection.write(b"hello\n")
            *said, process = connection.read().split()
        assert said == [b"hello", b"argument", b"/app"]
        assert process != b"1"


def test_a_missing_program_gets_one_line(root):
    with container(root, "busybox", "cat") as running:
        done = running.bridge("serve", WHERE, "node")
    assert (done.returncode, done.stderr) == (
        1,
        "The image has no program 'node'; give the server's entrypoint and args in the rules\n",
    )
