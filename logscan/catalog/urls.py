"""Compares sources as users write them."""

from __future__ import annotations

import os
import re

from logscan.errors import UsageError
from logscan.scanner.storage import without_secrets


def canonical(source: str) -> str:
    """The same source from any working directory."""
    source = re.sub(r"(?i)^s3a?://", "s3://", re.sub(r"(?i)^file://", "", source))
    return source if "://" in source else os.path.abspath(os.path.expanduser(source))


def root_of(source: str) -> str:
    """How the URLs of all its objects start."""
    return re.split(r"[*?\[{]", without_secrets(canonical(source)))[0].rstrip("/")


def may_overlap(first: str, second: str) -> bool:
    first, second = root_of(first), root_of(second)
    return first.startswith(second) or second.startswith(first)


def check_has_no_secret(url: str) -> None:
    if "://" in url and without_secrets(url) != url:
        raise UsageError(
            f"{without_secrets(url)} was given with a password or a signature, and logscan stores no secrets. "
            "Put them in a profile or the environment."
        )
