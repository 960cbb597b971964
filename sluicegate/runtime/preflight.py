"""Finds what would stop an instance, before anything listens."""

import ssl
import tempfile
from contextlib import ExitStack

from sluicegate.errors import OperatorError
from sluicegate.settings import Settings, StateFolder
from sluicegate.sockets import listen

_LISTENERS = ("listen", "admin", "mcp", "transparent", "dns", "smtp", "smtps", "web")


def prepare_state(state: StateFolder) -> None:
    # Others may pass through to public/ca.pem. Every other file and folder in it is the owner's alone.
    # The CA's folder is tried too, since one start as root leaves it closed to the usual user.
    for folder, mode in ((state.path, 0o711), (state.private_ca.parent, 0o700)):
        try:
            folder.mkdir(mode=mode, parents=True, exist_ok=True)
            tempfile.TemporaryFile(dir=folder).close()
        except OSError as error:
            fix = "make it a folder that this user owns, with all that is in it, or give --state another"
            raise OperatorError(f"The state folder {state.path} can't be written ({error.strerror}); {fix}") from None


def check_upstream_ca(settings: Settings) -> None:
    if settings.upstream_ca is not None:
        try:
            ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT).load_verify_locations(settings.upstream_ca)
        except OSError:
            raise OperatorError(f"{settings.upstream_ca} holds no certificate; give --upstream-ca a PEM file") from None


def check_listeners(settings: Settings) -> None:
    """Holds them all at once, which also finds two flags that name one port."""
    with ExitStack() as held:
        for flag in _LISTENERS:
            if address := getattr(settings, flag):
                held.enter_context(listen(address, flag))
