"""Writes NSS's certificate database, an SQLite file, in which Chromium finds the CAs that its user trusts."""

import hashlib
import sqlite3
from collections.abc import Iterable
from contextlib import closing

from cryptography import x509

# A column is named for the number of its PKCS #11 attribute.
_CLASS, _TOKEN, _PRIVATE, _LABEL, _VALUE = "a0", "a1", "a2", "a3", "a11"
_TYPE, _ISSUER, _SERIAL, _SUBJECT = "a80", "a81", "a82", "a101"
_FOR_SERVERS, _SHA1 = "ace536358", "ace5363b4"
_CERTIFICATE, _TRUST, _TRUSTED_CA = (number.to_bytes(4) for number in (1, 0xCE534353, 0xCE534352))


def trusting(authorities: Iterable[bytes]) -> bytes:
    """The content of a cert9.db. Each CA is in DER."""
    rows = [row for der in authorities for row in _rows(der)]
    columns = sorted({column for row in rows for column in row})
    with closing(sqlite3.connect(":memory:", autocommit=True)) as database:
        database.execute(f"CREATE TABLE nssPublic ({', '.join(['id PRIMARY KEY', *columns])})")
        insert = f"INSERT INTO nssPublic VALUES (?{', ?' * len(columns)})"
        database.executemany(insert, [(number, *map(row.get, columns)) for number, row in enumerate(rows, 1)])
        return database.serialize()


def _rows(der: bytes) -> list[dict[str, bytes]]:
    certificate = x509.load_der_x509_certificate(der)
    serial = certificate.serial_number.to_bytes(certificate.serial_number.bit_length() // 8 + 1)
    both = {_TOKEN: b"\1", _PRIVATE: b"\0", _LABEL: b"Sluicegate %x" % certificate.serial_number}
    both |= {_ISSUER: certificate.issuer.public_bytes(), _SERIAL: bytes([2, len(serial)]) + serial}
    return [
        both | {_CLASS: _CERTIFICATE, _TYPE: bytes(4), _VALUE: der, _SUBJECT: certificate.subject.public_bytes()},
        both | {_CLASS: _TRUST, _FOR_SERVERS: _TRUSTED_CA, _SHA1: hashlib.sha1(der, usedforsecurity=False).digest()},
    ]
