"""The whole of `init` but its files: draft each server, list its tools, and write rules that are known to load."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from sluicegate.display import visible
from sluicegate.errors import OperatorError
from sluicegate.gateway.sandbox import bubblewrap
from sluicegate.gateway.sandbox.mounts import OffLimits
from sluicegate.gateway.transports.links import Unreachable
from sluicegate.onboarding import approval_choices, recipients
from sluicegate.onboarding.docker_run import is_engine
from sluicegate.onboarding.drafts import Draft, Drafter, plain_name
from sluicegate.onboarding.existing_rules import ExistingRules
from sluicegate.onboarding.host_config import HostConfig
from sluicegate.onboarding.launchers import Installer
from sluicegate.onboarding.listing import list_tools
from sluicegate.onboarding.rule_text import rule_sections, rule_text, tool_counts
from sluicegate.onboarding.shares import exposures
from sluicegate.policy.load.loading import build_policy
from sluicegate.settings import StateFolder

_INSTALLED = "sluicegate-servers"


@dataclass(frozen=True)
class FirstRules:
    path: Path
    text: str
    config: HostConfig
    drafts: Sequence[Draft]
    left_out: dict[str, str]
    remarks: Sequence[str]

    @property
    def names(self) -> dict[str, str]:
        return {draft.shown: draft.name for draft in self.drafts}

    @property
    def variables(self) -> dict[str, str]:
        """Those that `serve` needs, and what each takes the place of."""
        return {key.variable: f"{draft.name}'s {key.label}" for draft in self.drafts for key in draft.keys}

    def rows(self) -> Iterator[tuple[str, str | None, str]]:
        kinds = ("labelled by the preset", "with the strictest labels", "refused")
        for draft in self.drafts:
            counts = ", ".join(f"{n} {kind}" for n, kind in zip(tool_counts(draft), kinds, strict=True) if n) or "none"
            yield (
                draft.name,
                draft.preset,
                counts if draft.surface else "not listed" + " until it is used" * (not draft.to_list),
            )

    def notes(self) -> Iterator[str]:
        for draft in self.drafts:
            yield from (f"{draft.name}: {note}" for note in draft.notes)
            if loose := ", ".join(key.label for key in draft.loose_keys()):
                yield f"{draft.name}: no preset says where its {loose} goes; try it, then run `sluicegate suggest`"
        yield from self.remarks
        if self.config.other_projects:
            yield f"{self.config.path} has servers for other folders too; run init in each of them"


async def first_rules(
    config: HostConfig,
    rules: Path,
    state: StateFolder,
    allow: Sequence[str],
    upstream_ca: Path | None,
    say: Callable[[str], None],
    *,
    unconfined: bool,
    ask: recipients.Ask | None = None,
    add: Sequence[str] = (),
    choice: approval_choices.Choice | None = None,
    trust: Sequence[str] = (),
) -> FirstRules:
    """With `add`, only those servers are drafted, into rules that exist."""
    existing = ExistingRules(rules) if add else None
    if existing:
        config = _only(config, add, existing)
        if choice and choice.ungates_recipients and not existing.rules.sessions.check_text:
            raise OperatorError(f"{choice.name} rules need the text check; first add check_text: true under sessions")
    if trust and not choice:
        raise OperatorError("--trust needs --approvals careful or --approvals permissive")
    entries, authors = recipients.parsed(allow), approval_choices.parsed_authors(trust)
    off_limits = OffLimits.of(existing.rules if existing else None, rules, state)
    commands = [
        str(each["command"]) for each in config.servers.values() if isinstance(each, dict) and "command" in each
    ]
    if not unconfined and not all(is_engine(command.strip().partition(" ")[0]) for command in commands):
        _try_sandbox(off_limits)
    installer = Installer(rules.absolute().with_name(_INSTALLED), say)
    drafter = Drafter(config, installer, unconfined=unconfined, taken=existing.keys if existing else ())
    drafter.add(list(config.servers))
    drafts = drafter.drafts
    if not drafts:
        causes = (visible(f"- {name}: {why}") for name, why in drafter.left_out.items())
        raise OperatorError("\n  ".join([f"No server of {config.path} can be put behind the gateway:", *causes]))
    say(f"Listing the tools of {', '.join(draft.name for draft in drafts)}")
    # The old config has the real keys.
    await list_tools(drafts, replace(off_limits, hidden=off_limits.hidden | {config.path}), upstream_ca, say)
    remarks = list(recipients.fill_in(drafts, entries, ask))
    remarks += approval_choices.apply(choice, drafts, authors, ask) if choice else ()
    for draft in drafts:
        draft.notes += exposures(draft.mcp, config.path, [rules, state.path])
    if existing:
        sections = rule_sections(drafts, existing.folder.absolute(), existing.rules.destinations)
        if existing.rules.sessions.when_gated != "ask" or existing.rules.sessions.gate == "never":
            del sections["tests"]  # They expect a person to be asked.
        rules, text = existing.with_sections(drafts[0].name, sections)
    else:
        text = rule_text(drafts, rules.absolute().parent, choice)
        build_policy({"the new rules": text.encode()}, rules.parent)
    return FirstRules(rules, text, config, drafts, drafter.left_out, remarks)


def _only(config: HostConfig, names: Sequence[str], existing: ExistingRules) -> HostConfig:
    for name in names:
        if name not in config.servers:
            raise OperatorError(f"{config.path} has no server {name}; give --add one of {', '.join(config.servers)}")
        if known := existing.rules.servers.get(plain_name(name)):
            raise OperatorError(f"{known.origin}: the rules already have {name}; remove it there to draft it again")
    return replace(config, servers={name: config.servers[name] for name in names}, other_projects=0)


def _try_sandbox(off_limits: OffLimits) -> None:
    try:
        bubblewrap.try_out(off_limits)
    except Unreachable as cause:
        raise OperatorError(str(cause).replace("use unsafe_command", "give --unconfined")) from None
