"""Makes a step of `sluicegate serve` raise for as long as the file $SABOTAGE holds its name."""

import os
from pathlib import Path
from pkgutil import resolve_name

WORDS = "words of the exception"
STEPS = {
    "who": ["enforcer.callers:Callers.attribute"],
    "where": ["policy.examine:find_route", "policy.policy:Policy.relays", "policy.examine:tool_part"],
    "read": ["policy.payload_reader:read_messages", "policy.payload_reader:read_envelope"],
    "targets": ["policy.examine:hold_to_rules", "policy.examine:_check_requirements"],
    "gate": ["policy.decide:is_closed"],
    "record": ["store.sql:SqlStore.record"],
    "credential": ["enforcer.secret_swap:_HeldSecret.key"],
    "label": ["enforcer.enforcer:Labels.add"],
    "mask": ["enforcer.release:Release.http"],
}


def sabotage(step, place):
    module, _, path = f"sluicegate.{place}".partition(":")
    holder, _, name = path.rpartition(".")
    owner = resolve_name(f"{module}:{holder}")
    real = getattr(owner, name)

    def failing(*arguments, **options):
        if Path(os.environ["SABOTAGE"]).read_text() == step:
            raise RuntimeError(WORDS)
        return real(*arguments, **options)

    setattr(owner, name, failing)


def sabotage_all():
    for step, places in STEPS.items():
        for place in places:
            sabotage(step, place)
