"""Lists a server's tools with no instance running, for lock files and for `init`."""

import asyncio
from pathlib import Path

from sluicegate.enforcer.pins import Surface
from sluicegate.enforcer.secret_swap import Credentials
from sluicegate.errors import OperatorError
from sluicegate.gateway.connection import Connection
from sluicegate.gateway.progress import scrubbed
from sluicegate.gateway.sandbox.mounts import OffLimits
from sluicegate.gateway.transports.http import HttpLink
from sluicegate.gateway.transports.lines import SocketLink
from sluicegate.gateway.transports.links import Link, Unreachable
from sluicegate.gateway.transports.processes import ProcessLink
from sluicegate.policy.models.mcp import Mcp
from sluicegate.policy.models.secrets import Secret
from sluicegate.reasons import Refused


async def survey(
    name: str, mcp: Mcp, off_limits: OffLimits, secret: Secret | None = None, upstream_ca: Path | None = None
) -> Surface:
    """A `command` runs in its sandbox, with no network at all. `secret` is the one that `mcp.secret` names.

    Raises OperatorError.
    """
    credentials = Credentials(upstream_ca, _directly)
    await credentials.load({mcp.secret: secret} if mcp.secret and secret else {})
    link: Link
    if mcp.url is None:
        link = ProcessLink(name, None, mcp, off_limits, None)
    elif mcp.speaks_http:
        link = HttpLink(mcp, credentials, oauth=bool(secret and secret.oauth), headers={}, route=None)
    else:
        link = SocketLink(mcp.url)
    connection = Connection(link, mcp)
    try:
        return Surface(scrubbed((await connection.describe()).content, credentials.scrubber))
    except (Unreachable, TimeoutError, Refused) as error:
        cause = error.finding.detail if isinstance(error, Refused) else str(error)
        raise OperatorError(
            f"{name} didn't list its tools: {credentials.scrubber.text(cause or 'no answer')}"
        ) from None
    finally:
        connection.close()
        await asyncio.wait([connection.task])
        await credentials.close()


async def _directly(host: str, port: int) -> tuple[str, int]:
    return host, port
