"""Compares sources as users write them."""

from __future__ import annotations

import os
import re

from logscan.common.errors import UsageError
from logscan.storage import split_glob, without_secrets
from logscan.storage.key_template import as_glob


def canonical(source: str) -> str:
    """A spelling of the source that means the same from any working directory."""
    source = re.sub(r"(?i)^s3a?://", "s3://", re.sub(r"(?i)^file://", "", source))
    return source if "://" in source else os.path.abspath(os.path.expanduser(source))


def public(source: str) -> str:
    """The source as it is recorded. A path has no secrets, whatever it looks like."""
    source = canonical(source)
    return without_secrets(source) if "://" in source else source


def root_of(source: str) -> str:
    """The prefix that the URLs of all a source's objects share."""
    return re.split(r"[*?\[{]", public(source))[0].rstrip("/")


def may_overlap(first: str, second: str) -> bool:
    first, second = _start_of(first), _start_of(second)
    return first.startswith(second) or second.startswith(first)


def would_list(source: str, folder: str, name: str) -> bool:
    """Whether the source would take in an object of this name in that folder."""
    source, url = _resolved(source), f"{_resolved(folder).rstrip('/')}/{name}"
    glob = split_glob(as_glob(source))
    return url.startswith(source.rstrip("/") + "/") or bool(glob and glob[1].match(url))


def holds(folder: str, source: str) -> bool:
    """Whether a query of the folder, which may be a template, would read the source, by its own name or a link's."""
    spellings = {canonical(source), _resolved(source)}
    return any(would_list(folder, *each.rsplit("/", 1)) for each in spellings if "/" in each.rpartition("://")[2])


def _resolved(source: str) -> str:
    source = canonical(source)
    return source if "://" in source else os.path.realpath(source)


def _start_of(source: str) -> str:
    """The prefix to compare sources by. A path names a whole folder, but a URL may be just the start of some keys."""
    source = _resolved(source)
    root = root_of(source)
    if "://" not in root and root == source:
        return root + "/"
    return root


def check_has_no_secret(url: str) -> None:
    if "://" in url and without_secrets(url) != url:
        raise UsageError(
            f"{without_secrets(url)} was given with a password or a signature, and logscan stores no secrets. "
            "Put them in a profile or the environment."
        )
