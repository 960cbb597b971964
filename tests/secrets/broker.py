"""Drives the broker as the enforcer does, with no proxy."""

import base64
import contextlib

from secrets_broker.http import Request
from sluicegate.enforcer.secret_swap import Credentials
from sluicegate.policy.models.secrets import Secret

PLACEHOLDER = "the-placeholder"
REAL = "real/Key+8Hq2Zx71LmNw4Rt6"


def request(*headers, target="/send", body=b"", method="POST", host="api.corp.example"):
    return Request(method, "https", host, 443, target, tuple(headers), body)


def basic(user, password):
    return "Basic " + base64.b64encode(f"{user}:{password}".encode()).decode()


def secret(**rule):
    return Secret.model_validate({"placeholder": PLACEHOLDER, **rule})


async def to_loopback(host, port):
    return "127.0.0.1", port


@contextlib.asynccontextmanager
async def broker(*, ca=None, dial=to_loopback, **rule):
    """A broker that holds one secret, named `mail`."""
    credentials = Credentials(ca, dial)
    await credentials.load({"mail": secret(**rule)})
    try:
        yield credentials
    finally:
        await credentials.close()
