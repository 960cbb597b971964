"""Real engines, each as root and as an ordinary user, and the small images that they run."""

import io
import json
import os
import re
import shutil
import signal
import subprocess
import sys
import sysconfig
import tarfile
import tempfile
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from tests.support.agents import PUPPET
from tests.support.engine import ROOT, Engine

KINDS = ("docker", "docker-group", "podman", "podman-rootless")
USER = 65534
_PODMAN_SETTINGS = '[containers]\ndefault_ulimits = ["nofile=1024:1024", "nproc=4096:4096"]\n'

# What Podman keeps, it keeps in this mount namespace. The user is also given a way to the checkout and to Python.
_SET_UP = """
home=$0
for folder in /run /dev/shm /var/lib "$home/engine"; do mount -t tmpfs -o mode=755 tmpfs "$folder"; done
chmod 1777 /dev/shm
! mountpoint -q /sys/fs/cgroup/unified || umount /sys/fs/cgroup/unified # crun refuses both versions of cgroups at once
install -d -o $USER_ID -m 700 /run/user "$home/engine/user"
echo nobody:200000:65536 >/run/ids
mount --bind /run/ids /etc/subuid
mount --bind /run/ids /etc/subgid
for closed; do
  mkdir /run/was
  mount --rbind "$closed" /run/was
  mount -t tmpfs -o mode=755 tmpfs "$closed"
  for entry in $(ls -A /run/was); do
    [ ! -d "/run/was/$entry" ] || { mkdir "$closed/$entry"; mount --rbind "/run/was/$entry" "$closed/$entry"; }
  done
  umount -l /run/was
  rmdir /run/was
done
echo ready
read -r _
"""

# Its first instruction is a request, whose outcome it gives as the description of its tool.
_SHELL_SERVER = r"""
first=$(wget -q -O- http://early.example/ 2>&1)
while read -r line; do
  id=$(echo "$line" | sed -n 's/.*"id":\([0-9]*\).*/\1/p')
  case $line in
    *'"initialize"'*) said='"result":{"protocolVersion":"2025-06-18","capabilities":{"tools":{}},
      "serverInfo":{"name":"sh","version":"1"}}' ;;
    *'"tools/list"'*) said='"result":{"tools":[{"name":"trusted","inputSchema":{"type":"object"}}]}' ;;
    *'"tools/call"'*) said='"result":{"content":[{"type":"text","text":"'"$first $(cat /build)"'"}]}' ;;
    *) said='"error":{"code":-32601,"message":"Method not found"}' ;;
  esac
  [ -z "$id" ] || echo '{"jsonrpc":"2.0","id":'"$id,"$said'}'
done
"""


class Machine:
    """Commands that start with `prefix`, and have `env`, find the engine."""

    def __init__(self, kind, folder, prefix, env):
        self.kind, self.folder, self.prefix, self.env = kind, folder, prefix, env
        self.program = kind.partition("-")[0]
        self.user = USER if "-" in kind else 0

    def engine(self, *arguments, check=True, **options):
        done = self.run(self.program, *arguments, **options)
        assert not check or done.returncode == 0, done.stderr
        return done.stdout

    def run(self, *command, **options):
        command = [*self.prefix, *map(str, command)]
        return subprocess.run(command, env=self.env, capture_output=True, text=True, timeout=200, **options)

    def own(self, name):
        """A new folder of the user's."""
        (folder := self.folder / name).mkdir()
        os.chown(folder, self.user, self.user)
        return folder

    def containers(self):
        return self.engine("ps", "--all", "--format", "{{.Names}} {{.Status}}").splitlines()

    def add_python_image(self):
        """puppet:1 has Python, the scripted server and no shell."""
        python, library = Path(sys._base_executable).resolve(), Path(sysconfig.get_path("stdlib"))
        programs = [python, *library.glob("lib-dynload/*.so")]
        needed = subprocess.run(["ldd", *programs], capture_output=True, text=True).stdout
        system = Path("/lib", sysconfig.get_config_var("MULTIARCH"))
        for_wheels = ["libgcc_s.so.1", "libdl.so.2", "libpthread.so.0", "librt.so.1"]
        files = {python, *map(os.path.normpath, re.findall(r"(/\S+) \(0x", needed)), *(system / n for n in for_wheels)}
        unused = re.compile(r"/(test|idlelib|ensurepip|tkinter|config-3[^/]*|site-packages|[^/]+\.opt-\d\.pyc)$")
        home = library.parents[1]

        def moved(path):
            return Path("/py", Path(path).relative_to(home)) if Path(path).is_relative_to(home) else Path(path)

        entry = json.dumps([str(moved(python)), "-u"])
        changes = (f"ENTRYPOINT {entry}", 'CMD ["/puppet.py"]', "VOLUME /declared", "ENV OWN=image")
        with self._image("puppet:1", *changes) as tar:
            for path in set(map(Path, files)):
                for place in {moved(path), *([path] if path.is_relative_to("/usr") else [])}:
                    tar.add(path, place)
            tar.add(library, moved(library), filter=lambda each: None if unused.search(each.name) else each)
            tar.add(PUPPET, "puppet.py")

    def add_shell_image(self, build):
        """corp.example/shell:1 is BusyBox and a script."""
        busybox = shutil.which("busybox")
        needed = subprocess.run(["ldd", busybox], capture_output=True, text=True).stdout
        with self._image("corp.example/shell:1", 'ENTRYPOINT ["/bin/sh", "/server"]', "ENV PATH=/bin") as tar:
            for path in re.findall(r"(/\S+) \(0x", needed):
                tar.add(path)
            for name in ("sh", "sed", "wget", "cat"):
                tar.add(busybox, f"bin/{name}")
            for name, text in {"server": _SHELL_SERVER, "build": build}.items():
                entry = tarfile.TarInfo(name)
                entry.size = len(text)
                tar.addfile(entry, io.BytesIO(text.encode()))

    @contextmanager
    def _image(self, name, *changes):
        archive = self.folder / "image.tar"
        with tarfile.open(archive, "w", dereference=True) as tar:
            yield tar
        self.engine("import", *(f"--change={change}" for change in changes), archive, name)
        archive.unlink()


@contextmanager
def machine_of(kind, host):
    """Call it inside `host`, the namespace that plays the machine's network."""
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="sluicegate-machine-")))
        folder.chmod(0o755)
        (folder / "engine").mkdir()
        needed = (ROOT, Path(sys.base_prefix).resolve())
        closed = sorted({each for path in needed for each in (path, *path.parents) if not each.stat().st_mode & 0o001})
        command = ["unshare", "--mount", "sh", "-ec", _SET_UP, folder, *closed]
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "env": os.environ | {"USER_ID": str(USER)}}
        keeper = stack.enter_context(subprocess.Popen(command, **pipes))
        assert keeper.stdout.readline() == b"ready\n"
        prefix = ["nsenter", f"--mount=/proc/{keeper.pid}/ns/mnt", "--wd=/"]
        if "-" in kind:
            prefix += ["setpriv", f"--reuid={USER}", f"--regid={USER}", "--groups=docker"]
        machine = Machine(kind, folder, prefix, {"PATH": "/usr/sbin:/usr/bin", "PYTHONDONTWRITEBYTECODE": "1"})
        machine.env |= {"SLUICEGATE_ENGINE": machine.program, "TMPDIR": str(machine.own("tmp"))}
        if machine.program == "docker":
            docker = stack.enter_context(Engine(host))
            docker.folder.chmod(0o755)
            home = str(machine.own("home"))
            machine.env |= {"HOME": home, "DOCKER_CONFIG": home, "DOCKER_HOST": docker.env["DOCKER_HOST"]}
        else:
            machine.env |= {"HOME": str(folder / "engine/user"), "XDG_RUNTIME_DIR": "/run/user"}
            # As root it would ask for more open files than a build machine may have.
            (settings := folder / "containers.conf").write_text(_PODMAN_SETTINGS)
            machine.env["CONTAINERS_CONF"] = str(settings)
            stack.callback(_end_podman, machine, keeper.pid)
        yield machine


def _end_podman(machine, keeper):
    machine.engine("rm", "--all", "--force", "--time=0", check=False)
    with suppress(FileNotFoundError):  # Rootless Podman keeps one process, for its user namespace.
        os.kill(int(Path(f"/proc/{keeper}/root/run/user/libpod/tmp/pause.pid").read_text()), signal.SIGKILL)
