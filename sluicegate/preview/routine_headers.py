"""Headers that a client sets by itself. One is routine only if its value has the usual form, with no room for words."""

import re

_UUID = r"[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}"
_ID = rf"(?:[a-z]{{1,8}}-node-retry-)?{_UUID}|(?=\d*[a-f])(?:[0-9a-f]{{32}}){{1,2}}"
_WEIGHT = r"(?:; ?q=[01](?:\.\d)?)?"
_CHARSET = r'(?:; ?charset="?(?:utf-8|us-ascii|iso-8859-1)"?)?'
_MEDIA = (
    r"(?:\*/\*|text/(?:plain|html)|message/rfc822|multipart/(?:form-data|mixed|alternative|related)"
    r"|application/(?:json|xml|x-www-form-urlencoded|octet-stream|http|grpc(?:\+proto)?|vnd\.github(?:\.v3)?\+json))"
)


def _list_of(item: str) -> str:
    return rf"{item}(?:, ?{item}){{0,4}}"


_FORMS = {
    "accept": _list_of(_MEDIA + _WEIGHT),
    "accept-charset": r"utf-8",
    "accept-encoding grpc-accept-encoding": _list_of(r"(?:gzip|compress|deflate|br|zstd|identity)" + _WEIGHT),
    "accept-language": r"\*|en(?:-us)?(?:, ?en;q=0\.\d)?",
    "amz-sdk-request": r"attempt=\d(?:; max=\d\d?)?",
    "connection proxy-connection": r"keep-alive|close",
    "content-length": r"\d{1,8}",
    "content-transfer-encoding": r"7bit|8bit|binary|base64|quoted-printable",
    "content-type": _MEDIA + _CHARSET,
    "expect": r"100-continue",
    "mime-version": r"1\.0",
    "retry-attempt x-stainless-retry-count": r"\d",
    "sec-fetch-mode": r"cors",
    "traceparent": r"00-[0-9a-f]{32}-[0-9a-f]{16}-0[0-3]",
    "transfer-encoding": r"chunked",
    "x-amz-date": r"20\d\d[01]\d[0-3]\dT[0-2]\d[0-5]\d[0-6]\dZ",
    "amz-sdk-invocation-id client-request-id i-twilio-idempotency-token idempotency-key request-id": _ID,
    "x-amz-content-sha256 x-postmark-correlation-id x-request-id": _ID,
}
_VALUES = {name: re.compile(form, re.I | re.ASCII) for names, form in _FORMS.items() for name in names.split()}

_NAMES_THE_CLIENT = re.compile(
    r"user-agent|x-(?:amz-user-agent|goog-api-client|twilio-client|postmark-client(?:-version)?"
    r"|fern-(?:language|platform|runtime|runtime-version|sdk-name|sdk-version))"
)
_CLIENT_WORDS = re.compile(
    r"aiohttp|api|apiv|arch|arm|aarch|amd|aws|axios|boto|botocore|brevo|cfg|client|cpython|cred|curl|darwin|fetch|gdcl"
    r"|generic|gl|go|google|got|gzip|http|httplib|httpx|js|kiota|lang|legacy|linux|macos|mailchimptransactional|mailgun"
    r"|mailjet|md|mode|node|nodejs|okhttp|os|postmark|postmarker|pyimpl|python|requests|resend|retry|sdk|sendgrid|slack"
    r"|ses|sesv|slackclient|sparkpost|standard|twilio|type|ua|undici|urllib|web|windows|[uvx]"
)
_AWS_FEATURES = re.compile(r" m/\w(?:,\w){0,7}(?= |$)", re.ASCII)
_VERSION = re.compile(r"\d{1,3}(?:\.\d{1,3}){0,2}")
_MAX_CLIENT_LENGTH = 200
_MAX_VERSIONS = 9


def is_routine(name: str, value: str) -> bool:
    if _NAMES_THE_CLIENT.fullmatch(name := name.lower()):
        return len(value) <= _MAX_CLIENT_LENGTH and _names_a_client(_AWS_FEATURES.sub("", value, count=1).lower())
    return name in _VALUES and _VALUES[name].fullmatch(value) is not None


def _names_a_client(value: str) -> bool:
    """Only the names of known libraries and systems, and a few short version numbers."""
    parts = re.findall(r"[a-z]+|\d[\d.]*|[^ /#:;()_.@-]", value)
    versions = [part for part in parts if not _CLIENT_WORDS.fullmatch(part)]
    return len(versions) <= _MAX_VERSIONS and all(map(_VERSION.fullmatch, versions))
