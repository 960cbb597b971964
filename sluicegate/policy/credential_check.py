"""Which credential a request presents, and the local answer to an SDK that refreshes its own token."""

import json
from collections.abc import Sequence
from contextlib import suppress
from urllib.parse import urlsplit

from secrets_broker.errors import ForeignCredential
from secrets_broker.fields import basic_pair, check_form_token
from secrets_broker.http import Request, Response, has_type, values_of
from sluicegate.payloads import body_field
from sluicegate.payloads.body_tree import body_field_settable
from sluicegate.payloads.encodings import content
from sluicegate.policy.arguments import whole
from sluicegate.policy.models.secrets import Credential, Secret
from sluicegate.policy.patterns.paths import readings
from sluicegate.reasons import Reason, Refused

_AWS_FORM_FIELDS = ("AWSAccessKeyId", "X-Amz-Credential")
_GRANT_FIELDS = ("refresh_token", "client_secret")


def check_credential(credential: Credential, secret: Secret, request: Request, *, part_of_batch: bool = False) -> bool:
    """True if the placeholder is presented and False if nothing is. Any other credential is refused."""
    try:
        in_head = credential.layout.presented(request, secret.placeholder, two_part=secret.key_id is not None)
        in_path = bool(credential.path) and credential.layout.in_path(readings(request.path), secret.placeholder)
        in_body = credential.reads_body and _in_body(credential, secret.placeholder, request)
        is_form = request.body != b"" and has_type(request.headers, "urlencoded")
        if is_form and "access_token" not in credential.ignore.body:
            check_form_token(content(whole(request)), secret.placeholder)
    except ForeignCredential as error:
        raise Refused(
            Reason.FOREIGN_CREDENTIAL,
            f"{'A part of the batch' if part_of_batch else 'The request'} has {error}, "
            "and this destination accepts only its placeholder.",
            "Give the server the placeholder as its key, and send no other credential. If that field holds no key, "
            "list it under the destination's credential.ignore, or the user name under credential.basic_user.",
            rule=secret.origin or None,
        ) from None
    return in_head or in_path or in_body


def check_no_other(credential: Credential, secrets: Sequence[Secret], request: Request) -> None:
    """For a route with no secret, at a destination that has some. Their placeholders are plain text there."""
    for secret in secrets[:-1]:
        with suppress(Refused):
            check_credential(credential, secret, request)
            return
    check_credential(credential, secrets[-1], request)


def _in_body(credential: Credential, placeholder: str, request: Request) -> bool:
    if request.body is None:
        raise ForeignCredential("a body that wasn't read and could hold another credential")
    if not request.body:
        return False
    watched = [*credential.body, *credential.refuse.body]
    if credential.sigv4 and has_type(request.headers, "urlencoded|form-data"):
        watched += _AWS_FORM_FIELDS
    found = False
    for name in watched:
        values, settable = body_field_settable(request, name)
        if len(values) > 1:
            raise ForeignCredential(f"more than one {name} field in the body")
        if values and values[0] not in ("", placeholder):
            raise ForeignCredential(f"another credential in the body's {name} field")
        found = found or (settable and name in credential.body and values == [placeholder])
    return found


def token_answer(secrets: Sequence[Secret], request: Request) -> Response:
    """Hands the placeholder back as the access token. Nothing is sent on, and no real token is involved."""
    if request.method == "GET" and (token_url := _discovered(secrets, request)):
        base = token_url.removesuffix("/oauth2/v2.0/token")
        return _json(
            issuer=f"{base}/v2.0",
            authorization_endpoint=f"{base}/oauth2/v2.0/authorize",
            token_endpoint=token_url,
        )
    offered = [value for name in _GRANT_FIELDS for value in body_field(request, name)] if request.body else []
    offered += [pair.password for value in values_of(request.headers, "authorization") if (pair := basic_pair(value))]
    for value in offered:
        if any(value == secret.placeholder for secret in secrets):
            return _json(access_token=value, token_type="Bearer", expires_in=3600)
    raise Refused(
        Reason.FOREIGN_CREDENTIAL,
        "The token request doesn't present the placeholder.",
        "Give the server the placeholder as its refresh token or client secret.",
        rule=secrets[0].origin or None if secrets else None,
    )


def _discovered(secrets: Sequence[Secret], request: Request) -> str | None:
    for secret in secrets:
        for url, token_url in (secret.oauth.discovery() if secret.oauth else {}).items():
            parts = urlsplit(url)
            if (parts.hostname, parts.path) == (request.host, request.path):
                return token_url
    return None


def _json(**fields: str | int) -> Response:
    headers = (("Content-Type", "application/json"), ("Cache-Control", "no-store"))
    return Response(200, headers, json.dumps(fields).encode())
