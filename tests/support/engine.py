"""A real Docker engine in namespaces of its own, so that its bridges, rules, mounts and processes end with it."""

import json
import subprocess
import tempfile
from pathlib import Path

from tests.support.instance import wait_for

ROOT = Path(__file__).parents[2]
TOOLS = ROOT / ".tools/containers"

# The host's resolver is on loopback, as with systemd-resolved: Docker then forwards from outside the container.
_START = """
mount -t tmpfs tmpfs /run
mount -t tmpfs tmpfs /etc/docker
mount -t tmpfs tmpfs /opt
mkdir "$0/data"
mount -t tmpfs tmpfs "$0/data"
echo nameserver 127.0.0.1 >/run/resolv.conf
mount --bind /run/resolv.conf /etc/resolv.conf
ip link set lo up
PATH=/usr/sbin:/usr/bin exec dockerd --data-root "$0/data" --host "unix://$0/socket" --cgroup-parent "/$1"
"""

# It tidies up when its input closes, so also when the tests are killed.
_KEEPER = """
setpriv --pdeathsig KILL unshare --mount --pid --mount-proc --kill-child sh -ec "$2" "$0" "$1" &
read -r _
kill -KILL $!
for _ in $(seq 600); do
  find /sys/fs/cgroup/"$1" /sys/fs/cgroup/*/"$1" -depth -type d -exec rmdir {} + 2>/dev/null
  [ -n "$(find /sys/fs/cgroup -maxdepth 2 -name "$1")" ] || exec rm -rf "$0"
  sleep 0.1
done
"""


class Engine:
    def __init__(self, host):
        """`host` is the namespace that plays the network of the machine that Docker runs on."""
        self.host = host

    def __enter__(self):
        self.folder = Path(tempfile.mkdtemp(prefix="sluicegate-engine-"))
        plugins = {"cliPluginsExtraDirs": [str(TOOLS / "compose/bin")]}
        (self.folder / "config.json").write_text(json.dumps(plugins))
        self.env = {
            "PATH": "/usr/sbin:/usr/bin",
            "HOME": str(self.folder),
            "DOCKER_HOST": f"unix://{self.folder}/socket",
            "DOCKER_CONFIG": str(self.folder),
            "DOCKER_BUILDKIT": "0",  # compose refuses conda-forge's buildx, which states no version
        }
        command = ["sh", "-c", _KEEPER, self.folder, self.folder.name, _START]
        log = self.folder / "engine.log"
        with self.host.entered(), log.open("w") as output:
            self._keeper = subprocess.Popen(
                command, stdin=subprocess.PIPE, stdout=output, stderr=output, env=self.env, start_new_session=True
            )
        try:
            wait_for(self._answers, 120, "the engine")
        except BaseException as error:
            error.add_note(log.read_text())
            self.__exit__()
            raise
        return self

    def _answers(self):
        return (self.folder / "socket").exists() and self.docker("version", check=False).returncode == 0

    def __exit__(self, *_):
        self._keeper.communicate()
        assert not self.folder.exists(), "the engine's containers didn't end"

    def docker(self, *arguments, check=True, **options):
        command = ["docker", *map(str, arguments)]
        done = subprocess.run(command, env=self.env, capture_output=True, text=True, timeout=900, **options)
        assert not check or done.returncode == 0, done.stdout + done.stderr
        return done
