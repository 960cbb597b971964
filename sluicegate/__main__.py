import sys
from pathlib import Path

match sys.argv[1:]:
    case ["hook", "--state", state]:
        # An agent's host runs this around every tool, and importing click would take a third of its time.
        from sluicegate.hooks import command as hook_command

        sys.exit(hook_command.run(Path(state)))
    case _:
        from sluicegate.cli import main

        main(prog_name="sluicegate")
