"""The operator's side: the admin API, the console, metrics and health."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from sluicegate.admin.app import build_app
from sluicegate.admin.webhook import announcing
from sluicegate.asgi import serving
from sluicegate.certificates import Authority
from sluicegate.enforcer import Enforcer
from sluicegate.settings import Address, Settings


@asynccontextmanager
async def serve(enforcer: Enforcer, settings: Settings, authority: Authority) -> AsyncIterator[dict[str, Address]]:
    app = build_app(enforcer)
    async with (
        announcing(enforcer, app.state.metrics.webhook_failures.inc),
        serving(app, settings.admin, flag="admin", drain=settings.drain) as address,
    ):
        yield {"admin": address}
