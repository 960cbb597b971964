"""Every use of what mitmweb and the addon manager don't document. tests/web/ fails when a release moves one."""

from collections.abc import Callable, Collection
from pathlib import Path

from mitmproxy.master import Master
from mitmproxy.tools.web.app import ClientConnection
from mitmproxy.tools.web.master import WebMaster

from sluicegate.proxy.internals import addon_named


def keep_addons(master: Master, names: Collection[str]) -> None:
    """The others get no more hooks. Their options stay, since mitmweb's pages read them."""
    addon_named(master, "errorcheck").finish()  # It would keep every error that is ever logged.
    kept = [addon_named(master, name) for name in names]
    master.addons.chain = [addon for addon in master.addons.chain if any(addon is each for each in kept)]


def add_before(master: Master, name: str, addon: object) -> None:
    """The chain is replaced, not changed, as a hook may be running through it."""
    chain, follower = master.addons.chain, addon_named(master, name)
    place = next(number for number, each in enumerate(chain) if each is follower)
    master.addons.chain = [*chain[:place], master.addons.register(addon), *chain[place:]]  # type: ignore[no-untyped-call]


def has_started(master: Master) -> bool:
    return bool(addon_named(master, "scriptloader").is_running)


def listen_addresses(master: Master) -> dict[str, tuple[str, int]]:
    """By the name of the mode."""
    servers = addon_named(master, "proxyserver").servers
    return {server.mode.type_name: server.listen_addrs[0][:2] for server in servers if server.listen_addrs}


def check_logins(master: WebMaster, is_valid: Callable[[str], bool]) -> None:
    master.app.settings["is_valid_password"] = is_valid


def stylesheet(master: WebMaster) -> tuple[str, str]:
    """Its path in a URL, and its text."""
    [file] = Path(master.app.settings["static_path"]).glob("index-*.css")
    return f"/static/{file.name}", file.read_text(encoding="utf-8")


def drop_stalled_browsers(backlog: int) -> None:
    """mitmweb queues updates without limit for a browser that has stopped reading."""
    for browser in list(ClientConnection.connections):
        if browser._send_queue.qsize() > backlog:  # noqa: SLF001
            browser.close()
            browser.on_close()  # type: ignore[no-untyped-call]
