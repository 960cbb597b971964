"""Checks a Signature Version 4 as AWS documents it, sharing no code with the signer."""

import hashlib
import hmac
import re
from urllib.parse import parse_qsl, quote


def signed_by(received, key_id, secret):
    pattern = r"AWS4-HMAC-SHA256 Credential=([^/]+)/(\S+), SignedHeaders=(\S+), Signature=(\w+)"
    (authorization,) = received.headers.get_all("Authorization")
    stated_id, scope, signed, signature = re.fullmatch(pattern, authorization).groups()
    names = signed.split(";")
    must_sign = {"host", *(name.lower() for name in received.headers if name.lower().startswith("x-amz-"))}
    body_hash = hashlib.sha256(received.body).hexdigest()
    payload = received.headers.get("X-Amz-Content-SHA256", body_hash)
    if stated_id != key_id or not must_sign <= set(names) or (payload != body_hash and "UNSIGNED" not in payload):
        return False

    path, _, query = received.target.partition("?")
    pairs = sorted((quote(name, safe=""), quote(value, safe="")) for name, value in parse_qsl(query, True))
    lines = [f"{name}:{' '.join(','.join(received.headers.get_all(name)).split())}" for name in names]
    canonical = [received.method, path if "/s3/" in scope else quote(path), "&".join(map("=".join, pairs))]
    canonical += [*lines, "", signed, payload]
    digest = hashlib.sha256("\n".join(canonical).encode()).hexdigest()
    key = f"AWS4{secret}".encode()
    for step in [*scope.split("/"), f"AWS4-HMAC-SHA256\n{received.headers['X-Amz-Date']}\n{scope}\n{digest}"]:
        key = hmac.digest(key, step.encode(), "sha256")
    return key.hex() == signature
