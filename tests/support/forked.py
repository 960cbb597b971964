"""Starts `sluicegate` by a fork, with its imports done, since they are most of the cost of a start."""

import multiprocessing
import os
import signal
import subprocess
import tempfile
from pathlib import Path

_FORKS = multiprocessing.get_context("forkserver")
_FORKS.set_forkserver_preload(["tests.support.preloaded"])


def _run(*arguments):
    from tests.support.preloaded import run

    run(*arguments)


class Forked:
    """A process of its own, with the methods of `subprocess.Popen` that tests use."""

    def __init__(self, arguments, env, output, errors=None, cwd=None, patch=""):
        given = arguments, env, output, errors or output, cwd, patch
        self._process = _FORKS.Process(target=_run, args=given, daemon=True)
        self._process.start()
        self.pid = self._process.pid

    def poll(self):
        return self._process.exitcode

    returncode = property(poll)

    def wait(self, timeout=None):
        self._process.join(timeout)
        if self.poll() is None:
            raise subprocess.TimeoutExpired("sluicegate", timeout)
        return self.poll()

    def send_signal(self, number):
        if self.poll() is None:
            os.kill(self.pid, number)

    def terminate(self):
        self.send_signal(signal.SIGTERM)

    def kill(self):
        self.send_signal(signal.SIGKILL)


def run_forked(arguments, env, cwd=None):
    """Like `subprocess.run`, with the output captured as text."""
    with tempfile.TemporaryDirectory() as folder:
        outputs = Path(folder, "stdout"), Path(folder, "stderr")
        process = Forked(arguments, env, *outputs, cwd)
        try:
            code = process.wait(200)
        finally:
            process.kill()
        return subprocess.CompletedProcess(arguments, code, *(each.read_text() for each in outputs))
