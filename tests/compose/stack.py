"""The shipped compose files, run from a copy of the repository as a user would run them."""

import json
import os

from tests.support.witness import PROBE


class Stack:
    def __init__(self, engine, folder):
        self.engine = engine
        self.folder = folder / "compose"
        self.files = ["compose.yaml", "stand-ins.yaml"]

    def add_file(self, name, text):
        (self.folder / name).write_text(text)
        self.files.append(name)

    def add_secret(self, name, value):
        """As a careful user keeps one: only they can read it."""
        path = self.folder / "secrets" / name
        path.parent.mkdir(exist_ok=True)
        path.write_text(f"{value}\n")
        path.chmod(0o600)
        os.chown(path, 1000, 1000)

    def compose(self, *arguments, **options):
        files = [f"--file={name}" for name in self.files]
        return self.engine.docker("compose", *files, *arguments, cwd=self.folder, **options)

    def up(self):
        done = self.compose("up", "--wait", check=False)
        assert done.returncode == 0, done.stdout + done.stderr + self.compose("logs").stdout

    def run(self, service, *command, **options):
        """A command in a service's container, as the service's own user."""
        return self.engine.docker("exec", "--interactive", f"sluicegate-{service}-1", *command, **options)

    def inspect(self, service):
        return json.loads(self.engine.docker("inspect", f"sluicegate-{service}-1").stdout)[0]

    def probe(self, service, *probes):
        """What each probe came to, in that container. See probe.py."""
        return json.loads(self.run(service, "python", "-c", PROBE, json.dumps(probes)).stdout)

    def sluicegate(self, *arguments):
        return json.loads(self.run("sluicegate", "sluicegate", *arguments, "--json").stdout)

    def received(self):
        """Every request that has reached the stand-ins."""
        lines = self.engine.docker("logs", "sluicegate-stand-ins-1").stdout.splitlines()
        return [json.loads(line) for line in lines]
