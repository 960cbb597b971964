"""Finds the placeholder in a request's headers and query, and puts the real key in its place.

Looking is generous and swapping is strict. Any spelling under which some server might read a credential is watched
for a stranger's key, but the real key goes only into a field that is spelled as the rules spell it.
"""

import base64
import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple
from urllib.parse import quote, unquote_plus

from secrets_broker.errors import ForeignCredential
from secrets_broker.http import Request, indexed
from secrets_broker.key import Key


@dataclass(frozen=True, slots=True)
class FieldNames:
    header: Sequence[str] = ()
    query: Sequence[str] = ()
    body: Sequence[str] = ()


_NONE = FieldNames()
_COMMON = FieldNames(
    header=("Authorization", "Cookie", "X-API-Key", "API-Key", "X-Auth-Token", "Private-Token"),
    query=("access_token", "oauth_token", "private_token", "api_key", "X-Amz-Credential", "AWSAccessKeyId"),
)
_AWS = FieldNames(
    header=("X-Amz-Security-Token", "X-Amzn-Authorization"),
    query=("X-Amz-Signature", "X-Amz-Security-Token"),
)
_NAMED_LIKE_A_KEY = re.compile(r"(?:key|token|secret|password|auth|authorization|credentials?|jwt|cookie)$")
_SCHEMES = ("bearer", "token")
_FILLER_PASSWORDS = frozenset({"", "x", "X", "x-oauth-basic", "api_token"})
_SHORTEST_KEY = 20
_SIGV4 = re.compile(
    r"AWS4-HMAC-SHA256 +Credential=(?P<key>[^,\s]+)/\d{8}/(?P<region>[a-z0-9-]{1,40})/(?P<service>[a-z0-9-]+)"
    r"/aws4_request, *SignedHeaders=[^,\s]+, *Signature=[0-9a-f]{64}"
)
_NOISE = re.compile(r"\[.*|[^a-z0-9]", re.DOTALL)
_FORM_TOKEN = re.compile(
    "(?<![^&;])[+ ]*+{}(?:(?:\\[|%5b)[^=&;]*+)?=([^&;]++)".format(
        "".join(f"(?:{char}|%{ord(char):x}|%{ord(char.upper()):x})" for char in "access_token")
    ).encode(),
    re.IGNORECASE,
)
_WINDOW = 32 * 1024


class BasicPair(NamedTuple):
    user: str
    password: str


def _header_key(name: str) -> str:
    return name.lower().replace("_", "-")


def may_hold_a_key(header: str) -> bool:
    """True of each header that is watched by default, and of any that is named like one, such as X-Goog-Api-Key."""
    name = _header_key(header)
    return name in map(_header_key, (*_COMMON.header, *_AWS.header)) or _NAMED_LIKE_A_KEY.search(name) is not None


def _query_key(name: str) -> str:
    """Frameworks read access_token, accessToken, access.token and access_token[] as one name."""
    return _NOISE.sub("", unquote_plus(name).lower())


def basic_pair(value: str) -> BasicPair | None:
    if value[:6].lower() != "basic ":
        return None
    try:
        user, _, password = base64.b64decode(value[6:].strip(), validate=True).decode().partition(":")
    except ValueError:
        return None
    return BasicPair(user, password)


def check_form_token(form: bytes, placeholder: str) -> None:
    """RFC 6750 lets any OAuth API take its token from a form. This searches and doesn't parse, so no form fails."""
    for value in _form_tokens(form):
        if len(value) > _WINDOW or unquote_plus(value.decode("latin-1")) != placeholder:
            raise ForeignCredential("another credential in the body's access_token field")


def _form_tokens(form: bytes) -> Iterator[bytes]:
    """A window at a time, since one search of a long form would hold the GIL and stall other connections."""
    for start in range(0, len(form), _WINDOW):
        # Every field that begins in this window ends in it too, but for the last.
        end = start + _WINDOW
        last = max(start, form.rfind(b"&", start, end) + 1, form.rfind(b";", start, end) + 1)
        yield from _FORM_TOKEN.findall(form, start, last)
        if match := _FORM_TOKEN.match(form, last):
            yield match[1]


def in_path(key: str) -> str:
    """A key keeps every character that a path may hold, such as the colon in Telegram's and the slashes in Slack's."""
    return quote(key, safe="/:@=+,$!")


def _as_header(text: str) -> str:
    return text.encode().decode("latin-1")


class Layout:
    """Where one destination takes its credential, and where else it might take a stranger's."""

    def __init__(
        self,
        own: FieldNames,
        *,
        refuse: FieldNames = _NONE,
        ignore: FieldNames = _NONE,
        prefixes: Iterable[str] = (),
        basic_users: Sequence[str] | None = None,
        key_id_after: str | None = None,
        path_prefixes: Sequence[str] = (),
        aws_service: str | None = None,
    ) -> None:
        aws = _AWS if aws_service else _NONE
        own_headers = ("Authorization",) if aws_service else own.header
        self.own_headers = frozenset(name.lower() for name in own_headers)
        self._own_query = frozenset(own.query)
        self.watched_headers = _watched(
            {_header_key(name): name for name in (*_COMMON.header, *aws.header)},
            map(_header_key, ignore.header),
        ) | {_header_key(name): name for name in (*refuse.header, *own_headers)}
        self._watched_query = _watched(
            {_query_key(name): name for name in (*_COMMON.query, *aws.query, *own.body, *refuse.body)},
            map(_query_key, ignore.query),
        ) | {_query_key(name): name for name in (*refuse.query, *own.query)}
        self._prefixes = frozenset(("", *_SCHEMES, *map(str.lower, prefixes)))
        self._basic_users = basic_users
        self._key_id_after = key_id_after
        self._path_prefixes = path_prefixes
        self._aws_service = aws_service

    def watches(self, header: str) -> bool:
        return _header_key(header) in self.watched_headers

    def presented(self, request: Request, placeholder: str, *, two_part: bool = False) -> bool:
        """Whether one of the credential's own fields holds the placeholder. Raises ForeignCredential."""
        in_headers = self._in_headers(request, placeholder, two_part)
        in_query = "?" in request.target and self._in_query(request.query, placeholder)
        return in_headers or in_query

    def _in_headers(self, request: Request, placeholder: str, two_part: bool) -> bool:
        seen: set[str] = set()
        found = False
        for name, value in request.headers:
            watched = self.watched_headers.get(_header_key(name))
            if watched is None:
                continue
            if watched in seen:
                raise ForeignCredential(f"more than one {watched} header")
            seen.add(watched)
            if not (value := value.strip(" \t")):
                continue
            if not self._holds(value, placeholder, two_part):
                raise ForeignCredential(f"another credential in the {watched} header")
            found = found or (name.lower() in self.own_headers and self._can_swap(value))
        return found

    def _can_swap(self, value: str) -> bool:
        return self._aws_service is None or self.aws_region(value) is not None

    def _holds(self, value: str, placeholder: str, two_part: bool) -> bool:
        if self._is_prefixed(value, placeholder):
            return True
        if self._aws_service:
            match = _SIGV4.fullmatch(value)
            return match is not None and (match["key"], match["service"]) == (placeholder, self._aws_service)
        pair = basic_pair(value)
        if pair is None or placeholder not in pair:
            return False
        if two_part:
            return True  # Both halves are replaced, so neither can carry a stranger's key.
        if pair.user == placeholder:
            return pair.password == placeholder or pair.password in _FILLER_PASSWORDS
        return self._is_user_name(pair.user)

    def _is_prefixed(self, value: str, placeholder: str) -> bool:
        return value.endswith(placeholder) and value[: -len(placeholder)].rstrip(" ").lower() in self._prefixes

    def _is_user_name(self, user: str) -> bool:
        """Some providers take the key as the user name, so a user name that could be a key isn't let through."""
        if self._basic_users is not None:
            return user == "" or user in self._basic_users
        return len(user) < _SHORTEST_KEY or "@" in user

    def _in_query(self, query: str, placeholder: str) -> bool:
        seen: set[str] = set()
        for pair in query.replace(";", "&").split("&"):
            name, _, value = pair.partition("=")
            watched = self._watched_query.get(_query_key(name))
            if watched is None:
                continue
            if watched in seen:
                raise ForeignCredential(f"more than one {watched} parameter")
            seen.add(watched)
            if value and unquote_plus(value) != placeholder:
                raise ForeignCredential(f"another credential in the {watched} parameter")
        return bool(seen) and any(self._is_own_pair(pair, placeholder) for pair in query.split("&"))

    def _is_own_pair(self, pair: str, placeholder: str) -> bool:
        name, _, value = pair.partition("=")
        return unquote_plus(name) in self._own_query and unquote_plus(value) == placeholder

    def in_path(self, readings: Sequence[str], placeholder: str) -> bool:
        """Whether the placeholder follows its prefix, however the path is read. Raises ForeignCredential."""
        prefixes = {self._prefix_before(path, placeholder) for path in readings}
        if len(prefixes) == 1 and None not in prefixes:
            return True
        watched = tuple(prefix.lower() for prefix in self._path_prefixes)
        if any(path.lower().startswith(watched) for path in readings):
            raise ForeignCredential("another credential in the path")
        return False

    def _prefix_before(self, path: str, placeholder: str) -> str | None:
        return next((each for each in self._path_prefixes if f"{path}/".startswith(f"{each}{placeholder}/")), None)

    def aws_region(self, authorization: str) -> str | None:
        """The region that a SigV4 Authorization header was signed for."""
        match = _SIGV4.fullmatch(authorization.strip(" \t"))
        return match["region"] if match else None

    def swapped(self, request: Request, placeholder: str, key: Key) -> Request:
        """A copy with the key wherever one of the credential's own places holds the placeholder."""
        target = request.target
        if prefix := self._prefix_before(request.path, placeholder):
            target = prefix + in_path(key.value) + target.removeprefix(prefix + placeholder)
        headers = list(request.headers)
        for index, (name, value) in enumerate(headers):
            if name.lower() not in self.own_headers:
                continue
            value = value.strip(" \t")
            if self._is_prefixed(value, placeholder):
                headers[index] = (name, value[: -len(placeholder)] + _as_header(key.value))
            elif (pair := basic_pair(value)) and placeholder in pair:
                headers[index] = (name, _real_basic(pair, placeholder, key))
                target = self._with_key_id(target, pair.user, key)
        if self._own_query and "?" in target:
            target = self._with_query_key(target, placeholder, key)
        method, scheme, host, port = request.method, request.scheme, request.host, request.port
        return Request(method, scheme, host, port, target, indexed(headers), request.body)

    def _with_key_id(self, target: str, user: str, key: Key) -> str:
        # A user name with a slash in it would take more than the ID out of a path that has been checked.
        if not (self._key_id_after and key.key_id and re.fullmatch(r"[^/?]+", user)):
            return target
        rest = target.removeprefix(self._key_id_after + user)
        if rest == target or rest[:1] not in ("", "/", ".", "?"):
            return target
        return self._key_id_after + quote(key.key_id, safe="") + rest

    def _with_query_key(self, target: str, placeholder: str, key: Key) -> str:
        path, _, query = target.partition("?")
        pairs = (
            f"{pair.partition('=')[0]}={quote(key.value, safe='')}" if self._is_own_pair(pair, placeholder) else pair
            for pair in query.split("&")
        )
        return f"{path}?{'&'.join(pairs)}"


def _watched(defaults: dict[str, str], ignored: Iterable[str]) -> dict[str, str]:
    dropped = set(ignored)
    return {key: name for key, name in defaults.items() if key not in dropped}


def _real_basic(pair: BasicPair, placeholder: str, key: Key) -> str:
    if key.key_id is not None:
        user, password = key.key_id, key.value
    else:
        user, password = (key.value if half == placeholder else half for half in pair)
    return "Basic " + base64.b64encode(f"{user}:{password}".encode()).decode()
