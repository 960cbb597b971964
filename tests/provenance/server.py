"""A server on the official SDK. Each tool gives back what it is told to, and notes that it ran."""

import json
import sys
from pathlib import Path
from typing import Any, Literal

from mcp.server.mcpserver import MCPServer
from pydantic import BaseModel

server = MCPServer("provenance")
FOLDER = Path(sys.argv[1])


class Mail(BaseModel):
    id: str
    sender: str
    date: str
    state: Literal["read", "unread"]
    body: str


class Mails(BaseModel):
    mails: list[Mail]


class SharedMail(Mail):
    readers: dict[str, Literal["read", "unread"]]


def next_result() -> Any:
    return json.loads((FOLDER / "result.json").read_text())


@server.tool()
def typed() -> Mails:
    return Mails.model_validate(next_result())


@server.tool()
def listed() -> list[Mail]:
    return Mails.model_validate(next_result()).mails


@server.tool()
def shared() -> list[SharedMail]:
    return [SharedMail.model_validate(mail) for mail in next_result()]


@server.tool()
def counted() -> dict[str, int]:
    return next_result()


@server.prompt()
def triage() -> str:
    return next_result()


@server.resource("mail://inbox")
def inbox() -> str:
    return next_result()


def untyped(name: str) -> None:
    def tool(key: str = "", query: str = "", url: str = "", to: str = "", text: Any = "") -> str:
        with (FOLDER / "ran").open("a") as ran:
            print(name, file=ran)
        if (result := next_result()) == "fail":
            raise ValueError(query)
        return result if isinstance(result, str) else json.dumps(result)

    server.tool(name, structured_output=name == "wrapped")(tool)


for name in (
    "hiding",
    "wrapped",
    "tainting",
    "ticket",
    "search",
    "prose",
    "own_links",
    "notes",
    "comment",
    "fetch",
    "send",
):
    untyped(name)
server.run()
