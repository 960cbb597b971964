import sys
from pathlib import Path

match sys.argv[1:]:
    case ["hook", "--state", state, *rest] if not rest or (len(rest) == 2 and rest[0] == "--owner"):
        # An agent's host runs this around every tool, and importing click would take a third of its time.
        from sluicegate.hooks import command as hook_command

        sys.exit(hook_command.run(Path(state), *rest[1:]))
    case _:
        from sluicegate.cli import main

        main(prog_name="sluicegate")
