"""Opens a listener, or says what to do about it."""

import errno
import socket

from sluicegate.errors import OperatorError
from sluicegate.settings import Address

_FIXES = {
    errno.EADDRINUSE: "stop what uses that port, or choose another",
    errno.EACCES: "choose a port above 1023, or grant CAP_NET_BIND_SERVICE",
}


def listen(address: Address, flag: str) -> socket.socket:
    try:
        listener = socket.create_server(address, family=socket.AF_INET6 if ":" in address.host else socket.AF_INET)
    except OSError as error:
        fix = _FIXES.get(error.errno or 0, "give an address that this machine has")
        cause = (error.strerror or str(error)).partition(" (while")[0]
        raise OperatorError(f"--{flag} can't listen on {address} ({cause}); {fix}") from None
    # Accepted sockets inherit this. asyncio sets it only on listeners that it made itself.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener
