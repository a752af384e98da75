"""Stable digests that identify the inputs of a stored result."""

import hashlib

from pydantic_core import to_json


def compute_digest(*parts: object) -> str:
    """Return the first 32 hex digits of the SHA-256 of `parts`, serialised as JSON by pydantic.

    The caller must sort any set, since its iteration order is not stable.
    """
    return hashlib.sha256(to_json(parts, bytes_mode="base64")).hexdigest()[:32]
