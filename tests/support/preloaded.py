"""What a fork server loads once, so that no command forked from it has to."""

import gc
import os
import sys
from importlib import import_module
from pkgutil import walk_packages

import sqlite_utils  # noqa: F401

import sluicegate.admin
import sluicegate.cli
import sluicegate.gateway.listener
import sluicegate.proxy
import sluicegate.runtime.instance
import sluicegate.smtp
from sluicegate.policy.load.presets import destination_preset
from sluicegate.policy.patterns.hosts import is_public_suffix

for package in (sluicegate.admin, sluicegate.cli):
    for module in walk_packages(package.__path__, f"{package.__name__}."):
        import_module(module.name)
is_public_suffix("com")
for name in ("postmark", "slack", "gmail"):
    destination_preset(name)
gc.freeze()


def run(arguments, env, output, errors, cwd, patch):
    os.chdir(cwd or ".")
    os.environ.clear()
    os.environ.update(env)
    for path, stream in (output, sys.stdout), (errors, sys.stderr):
        with open(path, "ab") as file:
            os.dup2(file.fileno(), stream.fileno())
    exec(patch, {})
    sluicegate.cli.main(arguments, prog_name="sluicegate")
