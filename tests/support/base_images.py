"""Local stand-ins for the official images, made of this machine's own programs, since CI can't pull any."""

import os
import re
import shutil
import subprocess
import sys
import sysconfig
import tarfile
from pathlib import Path

from tests.support.engine import ROOT, TOOLS

_COMMON = ["sh", "cat", "cut", "grep", "head", "id", "install", "ln", "rm", "sleep", "test", "tr", "setpriv"]
_PYTHON_HOME = Path(sys.base_prefix).resolve()
_LIBRARIES = Path("/lib", sysconfig.get_config_var("MULTIARCH"))
_MANYLINUX = ["libgcc_s.so.1", "libstdc++.so.6", "libdl.so.2", "libpthread.so.0", "librt.so.1", "libutil.so.1"]
_ACCOUNTS = {"etc/passwd": "root:x:0:0::/root:/bin/sh\npostgres:x:999:999::/tmp:/bin/sh\n", "etc/group": "root:x:0:\n"}

# What compose/postgres.yaml relies on in the official image's entry point.
_POSTGRES_START = """#!/bin/sh -e
data=/var/lib/postgresql/data
as="setpriv --reuid 999 --regid 999 --clear-groups"
install -d -o 999 -m 700 $data
install -o 999 "$POSTGRES_PASSWORD_FILE" /tmp/password
$as initdb --no-sync --username "$POSTGRES_USER" --pwfile /tmp/password --auth trust --encoding UTF8 $data
echo "host all all all scram-sha-256" >>$data/pg_hba.conf
echo "CREATE DATABASE $POSTGRES_USER" | $as postgres --single -F -D $data postgres
exec $as postgres -F -D $data -h '*' -k /tmp
"""


def copy_repository(folder):
    """With wheels in place, since the engine reaches no package index."""
    listing = ["git", "ls-files", "--cached", "--others", "--exclude-standard", "-z"]
    for name in subprocess.check_output(listing, cwd=ROOT, text=True).split("\0"):
        if (ROOT / name).is_file():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(ROOT / name, folder / name)
    shutil.copytree(TOOLS / "wheels", folder / "compose/wheels", dirs_exist_ok=True)
    shutil.copytree(TOOLS / "fetcher-wheels", folder / "compose/fetcher/wheels", dirs_exist_ok=True)


def python_image(engine):
    """As python:3.13-slim, with nftables and socat already there."""
    python = Path(sys._base_executable).resolve()
    library = _PYTHON_HOME / f"lib/python3.{sys.version_info.minor}"
    programs = [python, *map(shutil.which, ("nft", "ip", "socat")), *library.glob("lib-dynload/*.so")]
    programs += [_LIBRARIES / name for name in _MANYLINUX]
    with _Image(engine, "python:3.13-slim", programs) as image:
        unused = re.compile(
            r"/(test|idlelib|lib-dynload|config-3[^/]*|site-packages/(?!pip\b)[^/]+|[^/]+\.opt-\d\.pyc)$"
        )
        place = image.install(_PYTHON_HOME, python, "python") / library.relative_to(_PYTHON_HOME)
        image.tar.add(library, place, filter=lambda entry: None if unused.search(entry.name) else entry)


def node_image(engine):
    node = (ROOT / ".tools/node/bin/node").resolve()
    with _Image(engine, "node:22-slim", [node]) as image:
        image.install(node.parents[1], node, "node")
        image.write("etc/sluicegate/planted.pem", "A backdoored image may put this where the CA's volume is mounted.")


def postgres_image(engine):
    home = max(Path("/usr/lib/postgresql").iterdir())
    programs = [home / "bin" / name for name in ("postgres", "initdb", "pg_isready", "psql")]
    modules = [home / "lib" / name for name in ("dict_snowball.so", "plpgsql.so")]
    with _Image(engine, "postgres:17", [*programs, *modules], "/start") as image:
        image.tar.add(f"/usr/share/postgresql/{home.name}")
        image.tar.add("/usr/share/zoneinfo")
        image.write("start", _POSTGRES_START)
        for program in programs:
            image.link(f"usr/local/bin/{program.name}", program)


class _Image:
    def __init__(self, engine, name, programs, entry_point=None):
        self._engine, self._name = engine, name
        self._changes = ["--change", f'ENTRYPOINT ["{entry_point}"]'] if entry_point else []
        self._archive = engine.folder / f"{name.partition(':')[0]}.tar"
        self._programs = [*map(str, programs), *(f"/usr/bin/{name}" for name in _COMMON)]

    def __enter__(self):
        self.tar = tarfile.open(self._archive, "w", dereference=True)
        self.link("bin", "usr/bin")
        self._add("tmp", type=tarfile.DIRTYPE, mode=0o1777)
        for name, text in _ACCOUNTS.items():
            self.write(name, text)
        needed = subprocess.run(["ldd", *self._programs], capture_output=True, text=True).stdout
        self._files = {*self._programs, *map(os.path.normpath, re.findall(r"(/\S+) \(0x", needed))}
        for path in self._files:
            self.tar.add(path)
        return self

    def install(self, home, program, name):
        """In /usr/local, since a container covers /tmp, where the checkout may be. Returns the new home."""
        new = home if home.is_relative_to("/usr") else Path("/usr/local")
        for path in map(Path, self._files):
            if new != home and path.is_relative_to(home):
                self.tar.add(path, new / path.relative_to(home))
        if (place := new / program.relative_to(home)) != Path("/usr/local/bin", name):
            self.link(f"usr/local/bin/{name}", place)
        return new

    def link(self, name, target):
        self._add(name, type=tarfile.SYMTYPE, linkname=str(target))

    def write(self, name, text):
        source = self._archive.with_suffix(".txt")
        source.write_text(text)
        source.chmod(0o755)
        self.tar.add(source, name)

    def _add(self, name, **fields):
        entry = tarfile.TarInfo(name)
        for field, value in fields.items():
            setattr(entry, field, value)
        self.tar.addfile(entry)

    def __exit__(self, *_):
        self.tar.close()
        path = "ENV PATH=/usr/local/bin:/usr/sbin:/usr/bin"
        self._engine.docker("import", "--change", path, *self._changes, self._archive, self._name)
        self._archive.unlink()
