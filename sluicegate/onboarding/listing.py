"""Asks each drafted server for its tools. A process is given placeholders, and no network."""

import asyncio
import tempfile
from collections.abc import Callable, Sequence
from pathlib import Path

from sluicegate.errors import OperatorError
from sluicegate.gateway.sandbox.mounts import OffLimits
from sluicegate.gateway.survey import NotSignedIn, survey
from sluicegate.onboarding.drafts import Draft, without_keys
from sluicegate.policy.models.mcp import Mcp
from sluicegate.policy.models.secrets import Secret, Source

_AT_ONCE = 4


def _harmless(mcp: Mcp) -> Mcp:
    """An engine may write as root, and nobody has reviewed these mounts yet."""
    return mcp.model_copy(update={"mounts": tuple(each.model_copy(update={"writable": False}) for each in mcp.mounts)})


async def list_tools(
    drafts: Sequence[Draft], off_limits: OffLimits, upstream_ca: Path | None, say: Callable[[str], None]
) -> None:
    drafts = [draft for draft in drafts if draft.to_list]
    turns = asyncio.Semaphore(_AT_ONCE)
    asked: list[Draft] = []

    async def ask(draft: Draft, scratch: Path) -> None:
        async with turns:
            try:
                mcp = _harmless(Mcp.model_validate(draft.mcp))
                draft.surface = await survey(
                    draft.name, mcp, off_limits, _secrets(draft, scratch), upstream_ca, image=draft.image
                )
            except NotSignedIn:
                draft.notes.insert(0, _login_note(draft))
            except OperatorError as error:
                cause = without_keys(str(error), draft.keys).removeprefix(f"{draft.name} ")
                draft.notes.insert(0, f"it {cause}")
            asked.append(draft)
            say(f"Asked {draft.name} ({len(asked)} of {len(drafts)})")

    with tempfile.TemporaryDirectory() as scratch:
        await asyncio.gather(*(ask(draft, Path(scratch)) for draft in drafts))


def _login_note(draft: Draft) -> str:
    if draft.preset:
        return f"it needs a browser login; run `sluicegate login {draft.name}{draft.login_flags}`"
    command = f"sluicegate login {draft.name}{draft.login_flags} --add-tools"
    return f"it needs a browser login; run `{command}`, which also adds its tools with the strictest labels"


def _secrets(draft: Draft, scratch: Path) -> dict[str, Secret]:
    """A remote server lists nothing without the real keys."""
    secrets = {}
    for key in draft.keys if "url" in draft.mcp else ():
        if key.value is not None:
            (scratch / key.name).write_text(key.value)
        source = Source(env=key.variable) if key.value is None else Source(file=str(scratch / key.name))
        secrets[key.name] = Secret(placeholder=key.placeholder, value=source)
    return secrets
