"""Signature Version 4, for a GET with no query and no body."""

from __future__ import annotations

import functools
import hashlib
import hmac
from collections.abc import Mapping

ALGORITHM = "AWS4-HMAC-SHA256"


def authorization(path: str, headers: Mapping[str, str], access_key: str, secret_key: str, place: str) -> str:
    """Gives the header. `path` is as it is sent, `headers` have names in lower case, and `place` is region/service."""
    names, moment = sorted(headers), headers["x-amz-date"]
    lines = "".join([f"{name}:{' '.join(headers[name].split())}\n" for name in names])
    signed, scope = ";".join(names), f"{moment[:8]}/{place}/aws4_request"
    canonical = f"GET\n{path}\n\n{lines}\n{signed}\n{headers['x-amz-content-sha256']}"
    to_sign = f"{ALGORITHM}\n{moment}\n{scope}\n{hashlib.sha256(canonical.encode()).hexdigest()}"
    # `hmac.digest` would let go of Python's lock, and wait for it again.
    signature = _keyed(secret_key, scope).copy()
    signature.update(to_sign.encode())
    return f"{ALGORITHM} Credential={access_key}/{scope}, SignedHeaders={signed}, Signature={signature.hexdigest()}"


@functools.lru_cache(maxsize=16)
def _keyed(secret_key: str, scope: str) -> hmac.HMAC:
    key = f"AWS4{secret_key}".encode()
    for part in scope.split("/"):
        key = hmac.digest(key, part.encode(), "sha256")
    return hmac.new(key, digestmod="sha256")
