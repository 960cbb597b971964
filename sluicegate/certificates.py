"""The certificate authority that clients trust, and the certificates that it issues."""

import ssl
import tempfile
import time
from collections.abc import Sequence
from datetime import UTC, datetime, timedelta
from functools import lru_cache
from ipaddress import ip_address
from pathlib import Path

from cryptography import x509
from cryptography.hazmat.primitives import hashes
from cryptography.hazmat.primitives.asymmetric import ec, rsa
from cryptography.hazmat.primitives.serialization import Encoding, NoEncryption, PrivateFormat, load_pem_private_key
from cryptography.x509.oid import ExtendedKeyUsageOID, NameOID

from sluicegate.errors import OperatorError
from sluicegate.files import write_whole
from sluicegate.settings import StateFolder

type Key = ec.EllipticCurvePrivateKey | rsa.RSAPrivateKey

DAY = 24 * 3600
"""How long an issued certificate is used, which is far less than it is valid for."""
_WARNING_DAYS = 90
_LOCAL_NAMES = ("localhost", "127.0.0.1", "::1")


class Authority:
    def __init__(self, state: StateFolder) -> None:
        """Loads the folder's CA, or makes one, and publishes its certificate."""
        self._state = state
        self._next, self._previous = (state.private_ca.with_name(name) for name in ("next.pem", "previous.pem"))
        state.private_ca.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        if not state.private_ca.exists():
            write_whole(state.private_ca, _new_authority())
        self.refresh()

    def refresh(self) -> None:
        """Takes up the folder as it is now, and publishes every CA in it, the one that signs first."""
        self._key, self._certificate = _load(self._state.private_ca)
        others = [_load_certificate(path) for path in (self._next, self._previous) if path.exists()]
        public = b"".join(each.public_bytes(Encoding.PEM) for each in dict.fromkeys([self._certificate, *others]))
        published = self._state.public_ca
        if not published.exists() or published.read_bytes() != public:
            published.parent.mkdir(exist_ok=True)
            published.parent.chmod(0o755)
            write_whole(published, public, 0o644)

    @property
    def expires(self) -> float:
        return self._certificate.not_valid_after_utc.timestamp()

    @property
    def expired(self) -> bool:
        return time.time() >= self.expires

    @property
    def warning(self) -> str | None:
        if self.expires - time.time() > _WARNING_DAYS * DAY:
            return None
        day = self._certificate.not_valid_after_utc.date()
        problem = f"The CA expired on {day}, so HTTPS fails" if self.expired else f"The CA expires on {day}"
        if self._next.exists():
            return f"{problem}; once clients trust the new one, run `sluicegate ca switch`"
        return f"{problem}; run `sluicegate ca rotate`"

    def rotate(self) -> None:
        """Publishes a new CA beside the one that signs. If one is waiting already, that one stays."""
        if not self._next.exists():
            write_whole(self._next, _new_authority())
        self.refresh()

    def switch(self) -> None:
        """The new CA signs from now on. The old one's key is deleted, and its certificate stays published."""
        if not self._next.exists():
            raise OperatorError("No new CA is waiting; run `sluicegate ca rotate` first")
        _load(self._next)
        write_whole(self._previous, self._certificate.public_bytes(Encoding.PEM))
        self._next.replace(self._state.private_ca)
        self.refresh()

    def retire(self) -> None:
        if not self._previous.exists():
            raise OperatorError("No old CA is left to retire; `sluicegate ca switch` comes first")
        self._previous.unlink()
        self.refresh()

    def server_context(self, names: Sequence[str] = _LOCAL_NAMES) -> ssl.SSLContext:
        """Serves a certificate for whatever name the client asks for, or for `names` if it asks for none."""
        context = self._context(tuple(names))

        @lru_cache(maxsize=256)
        def issued(names: tuple[str, ...], _issuer: x509.Certificate, _day: float) -> ssl.SSLContext:
            return self._context(names)

        def choose(connection: ssl.SSLSocket | ssl.SSLObject, name: str | None, _: ssl.SSLContext) -> None:
            connection.context = issued((name,) if name else tuple(names), self._certificate, time.time() // DAY)

        context.sni_callback = choose
        return context

    def issue(self, names: Sequence[str]) -> bytes:
        """A new key and its certificate, as PEM."""
        key = ec.generate_private_key(ec.SECP256R1())
        identifier = self._certificate.extensions.get_extension_for_class(x509.SubjectKeyIdentifier).value
        certificate = (
            _builder(key, "Sluicegate", self._certificate.subject, days=825)
            .add_extension(x509.SubjectAlternativeName(list(map(_general_name, names))), critical=False)
            .add_extension(x509.ExtendedKeyUsage([ExtendedKeyUsageOID.SERVER_AUTH]), critical=False)
            .add_extension(x509.AuthorityKeyIdentifier.from_issuer_subject_key_identifier(identifier), critical=False)
            .sign(self._key, hashes.SHA256())
        )
        return _pem(key, certificate)

    def _context(self, names: tuple[str, ...]) -> ssl.SSLContext:
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        with tempfile.NamedTemporaryFile() as file:
            file.write(self.issue(names))
            file.flush()
            context.load_cert_chain(file.name)
        return context


def _load(path: Path) -> tuple[Key, x509.Certificate]:
    pem = path.read_bytes()
    try:
        key, certificate = load_pem_private_key(pem, None), x509.load_pem_x509_certificate(pem)
    except (ValueError, TypeError):
        key = None
    if not isinstance(key, ec.EllipticCurvePrivateKey | rsa.RSAPrivateKey):
        raise OperatorError(
            f"{path} isn't an RSA or EC key with its certificate; restore it, or delete it for a new CA"
        )
    return key, certificate


def _load_certificate(path: Path) -> x509.Certificate:
    try:
        return x509.load_pem_x509_certificate(path.read_bytes())
    except ValueError:
        raise OperatorError(f"{path} holds no certificate; restore it, or delete it") from None


def _new_authority() -> bytes:
    key = ec.generate_private_key(ec.SECP256R1())
    # The serial in the name keeps two instances' CAs apart in a client that trusts both.
    name = f"Sluicegate CA {x509.random_serial_number() % 16**8:08x}"
    usage = x509.KeyUsage(True, False, False, False, False, True, True, False, False)
    certificate = (
        _builder(key, name, _name(name), days=3650)
        .add_extension(x509.BasicConstraints(ca=True, path_length=0), critical=True)
        .add_extension(usage, critical=True)
        .add_extension(x509.SubjectKeyIdentifier.from_public_key(key.public_key()), critical=False)
        .sign(key, hashes.SHA256())
    )
    return _pem(key, certificate)


def _builder(key: Key, subject: str, issuer: x509.Name, days: int) -> x509.CertificateBuilder:
    start = datetime.now(UTC) - timedelta(days=2)
    serial = x509.random_serial_number()
    return x509.CertificateBuilder(issuer, _name(subject), key.public_key(), serial, start, start + timedelta(days))


def _name(common: str) -> x509.Name:
    return x509.Name([x509.NameAttribute(NameOID.COMMON_NAME, common)])


def _general_name(name: str) -> x509.GeneralName:
    try:
        return x509.IPAddress(ip_address(name))
    except ValueError:
        return x509.DNSName(name)


def _pem(key: Key, certificate: x509.Certificate) -> bytes:
    return key.private_bytes(Encoding.PEM, PrivateFormat.PKCS8, NoEncryption()) + certificate.public_bytes(Encoding.PEM)
