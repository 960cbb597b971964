"""`serve --web`: the real mitmweb, behind a login and read-only."""

import hmac
import logging
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from mitmproxy.master import Master
from mitmproxy.options import Options
from mitmproxy.tools.web.master import WebMaster
from tornado.httpserver import HTTPServer

from sluicegate.files import kept_token
from sluicegate.instance import Instance
from sluicegate.proxy.embedding import listening
from sluicegate.proxy.web import internals
from sluicegate.proxy.web.viewer import make_viewer
from sluicegate.sockets import listen

_ADDONS = ("proxyserver", "nextlayer", "tlsconfig", "view", "eventstore")
"""The others edit, replay or save flows, and each would cost time on every request."""
_MAX_REQUEST = 64 * 1024
_WHERE_THE_TOKEN_IS = (
    "Enter the token from the file <code>web.token</code> in Sluicegate's state folder, "
    "or ask whoever runs <code>sluicegate serve</code> for it."
)

logger = logging.getLogger(__name__)


class _Master(WebMaster):
    async def running(self) -> None:
        """WebMaster's own listener takes 4 GB from a visitor who hasn't logged in, and can't be closed."""
        await Master.running(self)


@asynccontextmanager
async def serve(instance: Instance) -> AsyncIterator[dict[str, tuple[str, int]]]:
    enforcer, settings = instance.enforcer, instance.settings
    assert settings.web is not None
    token_file = settings.state.path / "web.token"
    token = kept_token(token_file, "sgw").encode()
    master = _Master(Options(confdir=str(settings.state.private_ca.parent)), with_termlog=False)
    internals.keep_addons(master, _ADDONS)
    # As the option web_password, it would be shown on the options page.
    internals.check_logins(master, lambda given: hmac.compare_digest(given.encode(errors="replace"), token))
    make_viewer(master, _WHERE_THE_TOKEN_IS)
    server = HTTPServer(master.app, max_buffer_size=_MAX_REQUEST)
    listener = listen(settings.web, "web")
    listener.setblocking(False)
    host, port = listener.getsockname()[:2]
    master.options.update(web_host=host, web_port=port)  # type: ignore[no-untyped-call]
    server.add_socket(listener)
    try:
        async with listening(master, enforcer, settings, watched=True) as bound:
            logger.info("The token for mitmweb is in %s", token_file)
            yield bound | {"web": (host, port)}
    finally:
        server.stop()
