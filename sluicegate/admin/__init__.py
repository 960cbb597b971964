"""The operator's side: the admin API, the console, metrics and health."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from sluicegate.admin.app import build_app
from sluicegate.admin.webhook import announcing
from sluicegate.asgi import serving
from sluicegate.instance import Instance
from sluicegate.settings import Address


@asynccontextmanager
async def serve(instance: Instance) -> AsyncIterator[dict[str, Address]]:
    app, settings = build_app(instance), instance.settings
    async with (
        announcing(instance.enforcer, app.state.metrics.webhook_failures.inc),
        serving(app, settings.admin, flag="admin", drain=settings.drain, tls=instance.tls) as address,
    ):
        yield {"admin": address}
