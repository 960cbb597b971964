"""Session ids and tokens, and how a token travels."""

import base64
import hashlib
import re
import secrets

SESSION_HEADER = "X-Sluicegate-Session"
_TOKEN = re.compile(r"(sg[a-z](?:_|%5f))[0-9a-f]{64}", re.I)


def new_id(prefix: str) -> str:
    """An identifier that is safe to show and to log."""
    return f"{prefix}_{secrets.token_hex(8)}"


def new_token(prefix: str) -> str:
    """256 random bits, in characters that need no quoting in a URL or a header."""
    return f"{prefix}_{secrets.token_hex(32)}"


def without_tokens(text: str) -> str:
    """With each token that Sluicegate could have made masked. Its prefix stays, to say which kind it was."""
    return _TOKEN.sub(r"\1****", text)


def fingerprint(token: str) -> str:
    """What is stored in place of a token that opens something."""
    return hashlib.sha256(token.encode(errors="replace")).hexdigest()


def proxy_token(authorization: str) -> str:
    """The token in a Proxy-Authorization value. What can't be read comes back whole, and so is a bad token."""
    scheme, _, credential = authorization.strip().partition(" ")
    if scheme.lower() == "bearer":
        return credential.strip()
    try:
        return base64.b64decode(credential.strip(), validate=True).decode().partition(":")[2]
    except ValueError:
        return authorization
