"""What a fork server loads once, so that no command forked from it has to."""

import gc
import os
import sys
from importlib import import_module
from pkgutil import walk_packages

gc.disable()
for package in map(import_module, ["sluicegate.admin", "sluicegate.cli"]):
    for module in walk_packages(package.__path__, f"{package.__name__}."):
        import_module(module.name)
for name in ["sluicegate.gateway.listener", "sluicegate.proxy", "sluicegate.smtp", "sqlite_utils"]:
    import_module(name)
import_module("sluicegate.policy.patterns.hosts").is_public_suffix("com")
for name in ["postmark", "slack", "gmail"]:
    import_module("sluicegate.policy.load.presets").destination_preset(name)
gc.freeze()
gc.enable()


def run(arguments, env, output, errors, cwd, patch):
    os.chdir(cwd or ".")
    os.environ.clear()
    os.environ.update(env)
    for path, stream in (output, sys.stdout), (errors, sys.stderr):
        with open(path, "ab") as file:
            os.dup2(file.fileno(), stream.fileno())
    exec(patch, {})
    import_module("sluicegate.cli").main(arguments, prog_name="sluicegate")
