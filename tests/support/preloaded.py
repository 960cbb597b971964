"""What a fork server loads once, so that no command forked from it has to."""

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


def run(arguments, env, output, errors, cwd):
    os.chdir(cwd or ".")
    os.environ.clear()
    os.environ.update(env)
    for path, stream in (output, sys.stdout), (errors, sys.stderr):
        with open(path, "ab") as file:
            os.dup2(file.fileno(), stream.fileno())
    main(arguments, prog_name="sluicegate")
