"""Every use of what mitmweb and the addon manager don't document. tests/web/ fails when a release moves one."""

from collections.abc import Callable, Collection
from pathlib import Path

from mitmproxy.flow import Flow
from mitmproxy.master import Master
from mitmproxy.tools.web.app import ClientConnection
from mitmproxy.tools.web.master import WebMaster
from tornado.template import DictLoader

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


def change_pages(master: WebMaster, *, login: str, head: str) -> None:
    """`login` is a template for the sign-in page, and `head` is added to the main page."""
    index = Path(master.app.settings["template_path"], "../index.html").read_text(encoding="utf-8")
    index = index.replace('<link rel="stylesheet" href="src/css/vendor.less" />', "")  # Each visit would log a 404.
    pages = {"login.html": login, "../index.html": index.replace("</head>", f"{head}</head>")}
    master.app.settings["template_loader"] = DictLoader(pages)


class Pushes:
    """mitmweb would hash a flow's bodies and write it as JSON at every hook, even with no browser to send it to."""

    name = "sluicegate-pushes"

    def __init__(self, master: WebMaster) -> None:
        master.view.sig_view_add.disconnect(master._sig_view_add)  # noqa: SLF001
        master.view.sig_view_update.disconnect(master._sig_view_update)  # noqa: SLF001
        master.view.sig_view_add.connect(self._added)
        master.view.sig_view_update.connect(self._updated)

    def _added(self, flow: Flow) -> None:
        if ClientConnection.connections:
            ClientConnection.broadcast_flow("flows/add", flow)

    def _updated(self, flow: Flow) -> None:
        if ClientConnection.connections:
            ClientConnection.broadcast_flow("flows/update", flow)


def drop_stalled_browsers(backlog: int) -> None:
    """mitmweb queues updates without limit for a browser that has stopped reading."""
    for browser in list(ClientConnection.connections):
        if browser._send_queue.qsize() > backlog:  # noqa: SLF001
            browser.close()
            browser.on_close()  # type: ignore[no-untyped-call]
