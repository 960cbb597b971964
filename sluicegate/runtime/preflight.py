"""Finds what would stop an instance, before anything listens."""

import errno
import socket
import ssl
import tempfile

from sluicegate.errors import OperatorError
from sluicegate.settings import Address, Settings, StateFolder

_LISTENERS = ("listen", "admin", "mcp", "transparent", "dns", "smtp", "smtps", "web")
_BIND_FIXES = {
    errno.EADDRINUSE: "stop what uses that port, or choose another",
    errno.EACCES: "choose a port above 1023, or grant CAP_NET_BIND_SERVICE",
}


def prepare_state(state: StateFolder) -> None:
    try:
        # Others may pass through to public/ca.pem. Every other file and folder in it is the owner's alone.
        state.path.mkdir(mode=0o711, parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=state.path).close()
    except OSError as error:
        fix = "make it a folder that this user can write, or give --state another"
        raise OperatorError(f"The state folder {state.path} can't be written ({error.strerror}); {fix}") from None


def check_upstream_ca(settings: Settings) -> None:
    if settings.upstream_ca is not None:
        try:
            ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT).load_verify_locations(settings.upstream_ca)
        except OSError:
            raise OperatorError(f"{settings.upstream_ca} holds no certificate; give --upstream-ca a PEM file") from None


def check_listeners(settings: Settings) -> None:
    """Holds them all at once, which also finds two flags that name one port."""
    held: list[socket.socket] = []
    try:
        for flag in _LISTENERS:
            if address := getattr(settings, flag):
                held.append(_listen(flag, address))
    finally:
        for each in held:
            each.close()


def _listen(flag: str, address: Address) -> socket.socket:
    try:
        return socket.create_server(address, family=socket.AF_INET6 if ":" in address.host else socket.AF_INET)
    except OSError as error:
        fix = _BIND_FIXES.get(error.errno or 0, "give an address that this machine has")
        cause = (error.strerror or str(error)).partition(" (while")[0]
        raise OperatorError(f"--{flag} can't listen on {address} ({cause}); {fix}") from None
