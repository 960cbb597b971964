"""What a fork server loads once, so that no `serve` forked from it has to."""

import gc
import os
import sys

import sluicegate.admin
import sluicegate.gateway.listener
import sluicegate.proxy
import sluicegate.runtime.instance
import sluicegate.smtp  # noqa: F401
from sluicegate.cli import main
from sluicegate.policy.patterns.hosts import is_public_suffix

is_public_suffix("com")
gc.freeze()


def run(arguments, env, output):
    os.environ.clear()
    os.environ.update(env)
    with open(output, "ab") as file:
        for stream in (sys.stdout, sys.stderr):
            os.dup2(file.fileno(), stream.fileno())
    main(arguments, prog_name="sluicegate")
