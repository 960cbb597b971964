"""A real Kubernetes of one node, in namespaces of its own, so that all that it makes ends with it."""

import json
import subprocess
import tempfile
import time
from pathlib import Path

import httpx2

ROOT = Path(__file__).parents[2]
TOOLS = ROOT / ".tools/kubernetes/env"

# It tidies up when its input closes, so also when the tests are killed. A cgroup that is in use can't be removed.
_KEEPER = """
setpriv --pdeathsig KILL unshare --mount --pid --mount-proc --kill-child bash "$1" "$0" "$2" "$3" &
read -r _
first=$(cat /proc/$!/task/$!/children)
[ -z "$first" ] || kill -KILL $first
wait
find /sys/fs/cgroup/k8s.io /sys/fs/cgroup/*/k8s.io -depth -type d -exec rmdir {} + 2>/dev/null
rm -rf "$0"
"""


class Cluster:
    def __init__(self, network, address):
        """`network` is the node's namespace, in which it has that address."""
        self.network, self._address = network, address

    def __enter__(self):
        """It starts in the background, and `load` waits for it."""
        self.folder = Path(tempfile.mkdtemp(prefix="sluicegate-cluster-"))
        self._env = {
            "PATH": f"{TOOLS}/bin:/usr/sbin:/usr/bin",
            "HOME": str(self.folder),
            "KUBECONFIG": str(self.folder / "kubeconfig"),
        }
        script = Path(__file__).with_name("node.sh")
        command = ["sh", "-c", _KEEPER, self.folder, script, self._address, TOOLS / "lib/cni"]
        with self.network.entered(), (self.folder / "node.log").open("w") as log:
            self._keeper = subprocess.Popen(
                command, stdin=subprocess.PIPE, stdout=log, stderr=log, env=self._env, start_new_session=True
            )
        headers = {"Authorization": "Bearer test"}
        self._api = httpx2.Client(
            base_url="https://127.0.0.1:6443", headers=headers, verify=False, trust_env=False, timeout=60
        )
        return self

    def __exit__(self, *_):
        self._api.close()
        self._keeper.communicate()

    def run(self, *command, check=True, **options):
        with self.network.entered():
            done = subprocess.run(
                list(map(str, command)), env=self._env, capture_output=True, text=True, timeout=600, **options
            )
        assert not check or done.returncode == 0, done.stdout + done.stderr
        return done

    def ctr(self, *arguments):
        return self.run("ctr", f"--address={self.folder}/containerd.sock", "--namespace=k8s.io", *arguments)

    def load(self, archive):
        self.until(lambda: (self.folder / "kube-proxy.log").exists(), "the API server")
        self.ctr("images", "import", archive)
        self.until(lambda: self.get("serviceaccounts"), "the controllers")

    def apply(self, kind, name, **fields):
        manifest = {"apiVersion": "v1", "kind": kind, "metadata": {"name": name}, **fields}
        self.run("kubectl", "apply", "--validate=false", "--server-side", "--filename=-", input=json.dumps(manifest))

    def get(self, kind, **query):
        with self.network.entered():
            return self._api.get(f"/api/v1/namespaces/default/{kind}", params=query).json()["items"]

    def pod(self, name):
        """None once it has gone."""
        return next(iter(self.get("pods", fieldSelector=f"metadata.name={name}")), None)

    def ready(self, selector):
        """Those pods that take calls."""
        return [
            pod
            for pod in self.get("pods", labelSelector=selector)
            if "deletionTimestamp" not in pod["metadata"]
            and ("Ready", "True") in [(each["type"], each["status"]) for each in pod["status"].get("conditions", ())]
        ]

    def until(self, condition, what):
        deadline = time.monotonic() + 300
        while not (value := condition()):
            assert time.monotonic() < deadline, f"gave up waiting for {what}\n{self.report()}"
            time.sleep(0.3)
        return value

    def report(self):
        logs = [f"{path.name}: {path.read_text()[-800:]}" for path in self.folder.glob("*.log")]
        return "\n".join([*logs, self.run("kubectl", "get", "pods,events", check=False).stdout])
