"""Mail addresses, phone numbers and channel names, read so strictly that no provider can find another in them.

Providers split address lists with anything from a full RFC 5322 parser to `split(",")`. So only the forms that they
all agree on pass, and a display name may not hold any address but its own.
"""

import re
import unicodedata
from email.errors import HeaderParseError
from email.header import decode_header
from email.utils import getaddresses
from functools import lru_cache
from typing import NamedTuple

from sluicegate.payloads.limits import MAX_HEADER_BYTES, excerpt, too_large
from sluicegate.payloads.messages import Kind, Target
from sluicegate.reasons import Reason, Refused

_MAX_MAILBOX = 2000
_MAX_CACHED = 320

_QUOTED = r'"(?:[^"\\]|\\.)*+"'
_COMMENT = r'\([^()"\\<>]*+\)'
_BARE = r'[^\s"(),:;<>\[\]\\]++'
_ITEM = re.compile(rf'((?:{_QUOTED}|{_COMMENT}|<[^<>]*+>|[^"()<>,:;])*+)([,:;]|\Z)')
_ONE_ADDRESS = re.compile(r"[A-Za-z0-9._+@-]{1,254}")
_SET_APART = re.compile(f"{_QUOTED}|{_COMMENT}")
_ANGLE = re.compile(rf'((?:{_QUOTED}|{_COMMENT}|[^"()<>\\])*+)<[ \t]*({_BARE})[ \t]*>[ \t]*({_COMMENT})?')
_PLAIN = re.compile(rf"({_BARE})[ \t]*({_COMMENT})?")
# Left out of RFC 5322's atoms: % and ! relay to another host, {, } and | are template syntax, ? makes encoded words.
_ATOM = r"[A-Za-z0-9#$&'*+/=^_~\x80-\U0010ffff-]+"
_LOCAL = re.compile(rf"{_ATOM}(?:\.{_ATOM})*")
_CONTROL = re.compile("[\x00-\x08\x0a-\x1f\x7f-\x9f\u2028\u2029\ud800-\udfff]")
_TEMPLATE = re.compile(r"\{[{%]|\$\{|\[\[|\*\||%[\w.-]+%")
_ENCODED_WORD = re.compile(r'=\?[\w*-]+\?[bBqQ]\?[^\s?"<>]*\?=')
# Mail programs write these names, which Python doesn't know.
_CODECS = {"windows-874": "cp874", "windows-31j": "cp932", "iso-8859-8-i": "iso-8859-8", "unknown-8bit": "latin-1"}
_WORD = re.compile(r'[^\s"<>(),;:\\]+')
_ADDRESS_LIKE = re.compile(r"[<>]|\A[^@]*+@[^.\u3002]*+[.\u3002]\W*+\w")
_PLAIN_DOMAIN = re.compile(r"(?!.*--)(?:[A-Za-z0-9][A-Za-z0-9-]{0,62}+(?<!-)\.)+[A-Za-z]{1,63}")
_PHONE = re.compile(r"(?:(?:whatsapp|rcs):)?\+([1-9][0-9]{6,14})")
_PHONE_SPACING = str.maketrans("", "", " -.()")


class Mailbox(NamedTuple):
    text: str
    """As it was written, display name and all."""
    target: Target


def parse_addresses(text: str) -> list[Target]:
    """The addresses of an RFC 5322 address list."""
    return [mailbox.target for mailbox in mailboxes(text)]


def parse_phone(text: str) -> Target:
    """A number in E.164 form. It is the same person on SMS, RCS and WhatsApp."""
    match = _PHONE.fullmatch(text.translate(_PHONE_SPACING))
    if not match:
        fix = "Write it with a plus sign and the country code, such as +12025550101."
        raise Refused(Reason.BAD_ADDRESS, "A phone number isn't in international form.", fix, detail=excerpt(text))
    return Target(Kind.PHONE, f"+{match[1]}")


def read_targets(kind: Kind, text: str) -> tuple[Mailbox, ...]:
    """A comma-separated list of any kind."""
    if kind is Kind.MAIL:
        return mailboxes(text)
    _check_size(text)
    items = [item for piece in text.split(",") if (item := piece.strip(" "))]
    return tuple(Mailbox(item, parse_phone(item) if kind is Kind.PHONE else _channel(item)) for item in items)


def mailboxes(text: str) -> tuple[Mailbox, ...]:
    return _cached_list(text) if len(text) <= _MAX_CACHED else _list(text)


def check_name(name: str, own: str = "") -> None:
    """Refuses a display name in which a careless parser could find an address other than `own`."""
    if len(name) > _MAX_MAILBOX:
        raise _bad("a display name is too long", name)
    shown = _decoded_words(name) if "=?" in name else name
    if _CONTROL.search(shown):
        raise _bad("a display name holds a control character", name)
    shown = unicodedata.normalize("NFKC", shown)
    if _TEMPLATE.search(shown):
        raise _bad("a display name holds template syntax, which the provider could expand into a recipient", name)
    own = own.lower()
    if _ADDRESS_LIKE.search(_WORD.sub(lambda word: "" if word[0].strip("'").lower() == own else word[0], shown)):
        raise _bad("a display name holds another address or angle brackets", name)


def _list(text: str) -> tuple[Mailbox, ...]:
    if _ONE_ADDRESS.fullmatch(text):
        return (Mailbox(text, _address(text)),)
    _check_size(text)
    if _CONTROL.search(text):
        raise _bad("it holds a control character", text)
    found: list[Mailbox] = []
    position, in_group = 0, False
    while position < len(text):
        match = _ITEM.match(text, position)
        if not match:
            raise _bad("its quotes or brackets don't pair up", text)
        item, end = match[1].strip(" \t"), match[2]
        if end in (":", ";"):
            if in_group == (end == ":"):
                raise _bad("it has a colon or a semicolon where only a comma may part addresses", text)
            in_group = not in_group
        if end == ":":
            check_name(item)
            if "@" in _SET_APART.sub("", item):
                raise _bad("a group's name could be taken for an address; put it in double quotes", text)
        elif item:
            found.append(Mailbox(item, _mailbox(item)))
        position = match.end()
    if in_group:
        raise _bad("a group has no closing semicolon", text)
    return tuple(found)


_cached_list = lru_cache(maxsize=4096)(_list)


def _mailbox(text: str) -> Target:
    if len(text) > _MAX_MAILBOX:
        raise _bad("it is too long", text)
    if match := _PLAIN.fullmatch(text):
        name, (address, comment) = "", match.groups()
    elif match := _ANGLE.fullmatch(text):
        name, address, comment = match.groups()
    else:
        raise _bad("it is neither an address nor a name with one address in angle brackets", text)
    target = _address(address)
    if name or comment:
        check_name(name + (comment or ""), address)
        repeats_address = name.strip().lower() == address.lower()
        if not repeats_address and [found for _, found in getaddresses([text])] != [address]:
            raise _bad("parsers disagree on it; put the display name in double quotes", text)
    return target


def _address(address: str) -> Target:
    local, at, domain = address.rpartition("@")
    if not at or len(address) > 254:
        raise _bad("it isn't of the form name@domain", address)
    if not _LOCAL.fullmatch(local) or not (local.isascii() or _is_stable(local)):
        raise _bad("the part before the @ has relay syntax, template syntax or other unusual characters", address)
    name = domain.lower() if _PLAIN_DOMAIN.fullmatch(domain) else _domain(domain)
    return Target(Kind.MAIL, f"{local.lower()}@{name}")


def _is_stable(local: str) -> bool:
    """False where normalising would give another mailbox: the Kelvin sign becomes k, and a full-width @ an @."""
    return local.isprintable() and unicodedata.is_normalized("NFKC", local)


@lru_cache(maxsize=4096)
def _domain(domain: str) -> str:
    from email_validator import validate_email  # Slow to import, and plain domains do without it.

    # The validator turns down special-use names such as corp.local, which companies do use; under a suffix it can't.
    suffix = ".example"
    try:
        name = validate_email(f"a@{domain}{suffix}", check_deliverability=False).ascii_domain.removesuffix(suffix)
        under_idna_2003 = domain.encode("idna").decode().lower()
    except ValueError:
        raise _bad("its domain isn't a valid name", domain) from None
    if name != under_idna_2003:
        raise _bad("IDNA 2003 and 2008 read its domain differently; write the domain in its xn-- form", domain)
    if "." not in name or name.rpartition(".")[2].isdigit():
        raise _bad("its domain isn't a full name", domain)
    return name


def _decoded_words(name: str) -> str:
    if "=?" in _ENCODED_WORD.sub("", name):
        raise _bad("a display name holds a broken encoded word", name)
    try:
        return "".join(
            word if isinstance(word, str) else word.decode(_codec(charset or "latin-1"), "replace")
            for word, charset in decode_header(name)
        )
    except (HeaderParseError, LookupError, ValueError):
        raise _bad("a display name holds an encoded word that can't be decoded", name) from None


def _codec(charset: str) -> str:
    name = charset.partition("*")[0]
    return _CODECS.get(name, name)


def _channel(text: str) -> Target:
    if len(text) > _MAX_CACHED or not text.isprintable():
        message = "A recipient's name is too long or holds a control character."
        raise Refused(Reason.BAD_ADDRESS, message, "Give its name or ID alone.", detail=excerpt(text))
    return Target(Kind.TEXT, text)


def _check_size(text: str) -> None:
    if len(text) > MAX_HEADER_BYTES:
        raise too_large(f"{MAX_HEADER_BYTES >> 10} KB for a list of recipients")


def _bad(cause: str, text: str) -> Refused:
    fix = 'Write each one as name@example.com or "Name" <name@example.com>, with commas between them.'
    return Refused(Reason.BAD_ADDRESS, f"A mail address can't be read safely: {cause}.", fix, detail=excerpt(text))
