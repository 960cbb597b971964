"""Opens and drains the relay's two ports."""

import asyncio
import logging
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager
from functools import partial

from sluicegate.certificates import Authority
from sluicegate.enforcer import Enforcer
from sluicegate.errors import OperatorError
from sluicegate.settings import Settings
from sluicegate.smtp.connection import Connection, Connections
from sluicegate.smtp.relay import Relay


@asynccontextmanager
async def serve(
    enforcer: Enforcer, settings: Settings, authority: Authority
) -> AsyncIterator[dict[str, tuple[str, int]]]:
    # aiosmtpd logs every line of every mail, session tokens included.
    logging.getLogger("mail.log").disabled = True
    relay, connections, bound = Relay(enforcer), Connections(), {}
    async with AsyncExitStack() as stack:
        stack.push_async_callback(connections.drain, settings.drain)
        for flag, address in (("smtp", settings.smtp), ("smtps", settings.smtps)):
            if address is None:
                continue
            tls = authority.server_context(("localhost", "127.0.0.1", "::1", address.reachable().host))
            implicit = flag == "smtps"
            connect = partial(Connection, relay, connections, starttls=None if implicit else tls)
            try:
                server = await asyncio.get_running_loop().create_server(
                    connect, *address, ssl=tls if implicit else None
                )
            except OSError as error:
                raise OperatorError(f"--{flag} {address} can't be used ({error.strerror}); choose another") from None
            stack.callback(server.close)
            bound[flag] = server.sockets[0].getsockname()[:2]
        yield bound
