"""Runs the code of a release, or today's, with today's dependencies."""

import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).parents[2]


class Version:
    def __init__(self, folder):
        self.folder = folder
        self.python = ["env", f"PYTHONPATH={folder}", sys.executable, "-P"]
        self.program = [*self.python, "-m", "sluicegate"]

    def run(self, *arguments, **options):
        """What Python prints, given these arguments."""
        done = subprocess.run([*self.python, *map(str, arguments)], capture_output=True, text=True, **options)
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout

    def cli(self, *arguments, **options):
        return self.run("-m", "sluicegate", *arguments, **options)


TODAY = Version(ROOT)
