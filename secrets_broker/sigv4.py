"""Signs a request for AWS afresh. The client's own signature is over a placeholder, and maybe over another body."""

import hashlib
from dataclasses import replace

from botocore.auth import SigV4Auth
from botocore.awsrequest import AWSRequest
from botocore.credentials import Credentials

from secrets_broker.errors import Unavailable
from secrets_broker.http import Request, replacing, values_of, without
from secrets_broker.key import Key

_PAYLOAD_HASH = "x-amz-content-sha256"
_UNSIGNED = ("UNSIGNED-PAYLOAD", "STREAMING-UNSIGNED-PAYLOAD-TRAILER")
_ADDED = ("X-Amz-Date", "X-Amz-Security-Token", "Authorization")
_SIGNED = ("host", "content-type", "content-md5")


class _PathAsSent(SigV4Auth):  # type: ignore[misc]
    """S3 signs the path as it is sent. Every other service normalises and escapes it again."""

    def _normalize_url_path(self, path: str) -> str:
        return path


def signed(request: Request, key: Key, service: str, region: str) -> Request:
    if key.key_id is None:
        raise Unavailable("AWS signing needs key_id beside value")
    if request.body is None:
        raise Unavailable("a body that streams past unread can't be signed")
    headers = without(request.headers, map(str.lower, _ADDED))
    for stated in values_of(headers, _PAYLOAD_HASH):
        if stated.startswith("STREAMING-AWS4"):
            raise Unavailable("a body whose chunks are signed one by one can't be signed again")
        if stated not in _UNSIGNED:
            headers = replacing(headers, _PAYLOAD_HASH, hashlib.sha256(request.body).hexdigest())

    draft = AWSRequest(request.method, request.origin + request.target, data=request.body)
    for name, value in headers:
        if name.lower() in _SIGNED or name.lower().startswith("x-amz-"):
            draft.headers[name] = value  # Adds, so that repeated headers are all signed.
    signer = _PathAsSent if service == "s3" else SigV4Auth
    signer(Credentials(key.key_id, key.value, key.session_token), service, region).add_auth(draft)
    added = tuple((name, draft.headers[name]) for name in _ADDED if name in draft.headers)
    return replace(request, headers=headers + added)
