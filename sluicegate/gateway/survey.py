"""Lists a server's tools with no instance running, for lock files and for `init`."""

import asyncio
from pathlib import Path

from sluicegate.enforcer import Enforcer, without_instance
from sluicegate.enforcer.pins import Surface
from sluicegate.errors import OperatorError
from sluicegate.gateway.connection import Connection
from sluicegate.gateway.sandbox.mounts import OffLimits
from sluicegate.gateway.transports.http import HttpLink
from sluicegate.gateway.transports.lines import SocketLink
from sluicegate.gateway.transports.links import Link, Unreachable
from sluicegate.gateway.transports.processes import ProcessLink
from sluicegate.policy.models.mcp import Mcp
from sluicegate.policy.models.secrets import Secret
from sluicegate.reasons import Refused


async def survey(
    name: str,
    mcp: Mcp,
    off_limits: OffLimits,
    secret: Secret | None = None,
    upstream_ca: Path | None = None,
    enforcer: Enforcer | None = None,
) -> Surface:
    """A `command` runs in its sandbox, with no network unless `enforcer` is given.

    `secret` is the one that `mcp.secret` names. Raises OperatorError.
    """
    async with without_instance({mcp.secret: secret} if mcp.secret and secret else {}, upstream_ca) as alone:
        traffic = enforcer.own_traffic if enforcer else alone
        link: Link
        if mcp.url is None:
            link = ProcessLink(name, None, mcp, off_limits, enforcer)
        elif mcp.speaks_http:
            link = HttpLink(mcp, traffic, oauth=bool(secret and secret.oauth), headers={})
        else:
            link = SocketLink(mcp.url)
        connection = Connection(link, mcp)
        try:
            return Surface(traffic.masked((await connection.describe()).content))
        except (Unreachable, TimeoutError, Refused) as error:
            cause = error.finding.detail if isinstance(error, Refused) else str(error)
            raise OperatorError(f"{name} didn't list its tools: {traffic.masked(cause or 'no answer')}") from None
        finally:
            connection.close()
            await asyncio.wait([connection.task])
