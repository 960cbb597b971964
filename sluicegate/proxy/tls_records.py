"""Bytes into and out of a TLS connection that has no socket of its own.

This calls OpenSSL through pyOpenSSL's private binding, as mitmproxy does. The public methods allocate at each call,
which costs a tenth of a small request. If a release moves the binding, no TLS connection works and every test fails.
"""

from enum import Enum, auto
from typing import Any

from OpenSSL import SSL

from sluicegate.proxy import limits

_LIB, _FFI = vars(SSL)["_lib"], vars(SSL)["_ffi"]
_ROOM = 2 * limits.PIECE_BYTES
_SCRATCH = _FFI.new("char[]", _ROOM)
"""Shared by all connections: it is filled and copied in one step of the event loop."""
_SCRATCH_BYTES = _FFI.buffer(_SCRATCH)


class Ending(Enum):
    ORDERLY = auto()
    BROKEN = auto()


class TlsRecords:
    def __init__(self, connection: SSL.Connection) -> None:
        self.connection = connection
        """It owns what the other fields point to."""
        private: Any = vars(connection)
        self._ssl, self._incoming, self._outgoing = private["_ssl"], private["_into_ssl"], private["_from_ssl"]

    def output(self) -> bytes:
        """What is waiting to be sent."""
        data = b""
        while (size := _LIB.BIO_read(self._outgoing, _SCRATCH, _ROOM)) > 0:
            data += _SCRATCH_BYTES[:size]
            if size < _ROOM:
                break
        return data

    def encrypted(self, plain: bytes) -> bytes:
        """Raises SSL.Error."""
        while plain:
            if (size := _LIB.SSL_write(self._ssl, plain, len(plain))) <= 0:
                _LIB.ERR_clear_error()
                raise SSL.Error("the connection can't be written to")
            plain = plain[size:]
        return self.output()

    def decrypted(self, data: bytes) -> tuple[bytes, Ending | None]:
        """All the records that are now whole, and how the connection has ended, if it has."""
        if data and _LIB.BIO_write(self._incoming, data, len(data)) != len(data):
            return b"", Ending.BROKEN
        records = []
        while (size := _LIB.SSL_read(self._ssl, _SCRATCH, _ROOM)) > 0:
            records.append(_SCRATCH_BYTES[:size])
        if (error := _LIB.SSL_get_error(self._ssl, size)) == _LIB.SSL_ERROR_WANT_READ:
            return b"".join(records), None
        _LIB.ERR_clear_error()  # Or the next connection would take the error for its own.
        return b"".join(records), Ending.ORDERLY if error == _LIB.SSL_ERROR_ZERO_RETURN else Ending.BROKEN
