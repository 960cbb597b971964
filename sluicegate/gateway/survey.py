"""Lists a server's tools with no instance running, for lock files and for `init`."""

import asyncio
import logging
from collections.abc import Mapping
from pathlib import Path

from sluicegate.enforcer import Enforcer, LoginNeeded, without_instance
from sluicegate.enforcer.pins import Surface
from sluicegate.errors import OperatorError
from sluicegate.gateway.connection import Connection
from sluicegate.gateway.containers.link import ContainerLink
from sluicegate.gateway.salvage import LEFT_OUT
from sluicegate.gateway.sandbox.mounts import OffLimits
from sluicegate.gateway.transports.http import HttpLink
from sluicegate.gateway.transports.http_login import HttpLogin
from sluicegate.gateway.transports.lines import SocketLink
from sluicegate.gateway.transports.links import Link, Unreachable
from sluicegate.gateway.transports.processes import ProcessLink
from sluicegate.policy.models.mcp import Mcp
from sluicegate.policy.models.secrets import Secret
from sluicegate.policy.models.servers import Server
from sluicegate.reasons import Refused

logger = logging.getLogger(__name__)


class NotSignedIn(OperatorError):
    """The server lists nothing until `sluicegate login` has been run."""


async def survey(
    name: str,
    mcp: Mcp,
    off_limits: OffLimits,
    secrets: Mapping[str, Secret] | None = None,
    upstream_ca: Path | None = None,
    enforcer: Enforcer | None = None,
    image: str | None = None,
) -> Surface:
    """A `command` or an `image` runs confined, with no network unless `enforcer` is given.

    Of `secrets`, only those for its url are read. Raises OperatorError.
    """
    secrets = enforcer.policy.rules.secrets if enforcer else secrets or {}
    needed = {key: secrets[key] for key in mcp.own_secrets} if mcp.url and not enforcer else {}
    async with without_instance(needed, upstream_ca) as alone:
        traffic = enforcer.own_traffic if enforcer else alone
        link: Link
        if image:
            link = ContainerLink(name, None, Server(image=image, mcp=mcp), off_limits, enforcer, traffic)
        elif mcp.url is None:
            link = ProcessLink(name, None, mcp, off_limits, enforcer)
        elif mcp.speaks_http:
            oauth = bool(mcp.secret and secrets[mcp.secret].oauth)
            login = HttpLogin(name, mcp, traffic, enforcer.logins if enforcer else None, oauth=oauth)
            link = HttpLink(mcp, traffic, login, {})
        else:
            link = SocketLink(mcp.url)
        connection = Connection(link, mcp)
        try:
            surface = Surface(traffic.masked((await connection.describe()).content))
            for fault in connection.faults.take():
                if fault.startswith(LEFT_OUT):
                    logger.warning("%s: %s", name, traffic.masked(fault))
            return surface
        except LoginNeeded as error:
            raise NotSignedIn(f"{error} Run `sluicegate login {name}`.") from None
        except (Unreachable, TimeoutError, Refused) as error:
            cause = error.finding.detail or str(error) if isinstance(error, Refused) else str(error)
            raise OperatorError(f"{name} didn't list its tools: {traffic.masked(cause or 'no answer')}") from None
        finally:
            connection.close()
            await asyncio.wait([connection.task])
