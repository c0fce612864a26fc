"""What a command uses, in the kinds that a price list can bill."""

from __future__ import annotations

from collections import Counter
from typing import NamedTuple

GET, LIST, PUT, DELETE = REQUESTS = "get", "list", "put", "delete"
STORED, RAW = "stored", "raw"
RAW_SHARE = "raw share"
"""The part of the raw bytes that is one account's. They are under RAW too."""
AWS, REMOTE, LOCAL = "aws", "remote", "local"


class Use(NamedTuple):
    what: str
    """A kind of request, or of bytes."""
    place: str = LOCAL
    storage_class: str = ""
    is_index: bool = False
    account: str = ""
    """Whose it is, where a query's sources have different prices."""


Usage = Counter[Use]

SCANNED = Use(RAW)
"""All raw bytes read, even those that only show events."""


def billed_to(account: str, usage: Usage) -> Usage:
    if not account:
        return usage
    own = Usage({use._replace(account=account): amount for use, amount in usage.items() if use != SCANNED})
    own.update({SCANNED: usage[SCANNED], Use(RAW_SHARE, account=account): usage[SCANNED]})
    return own


def by_account(usage: Usage) -> dict[str, Usage]:
    """Undoes `billed_to`. What is nobody's has the empty name."""
    accounts = {"": Usage()}
    for use, amount in usage.items():
        own = accounts.setdefault(use.account, Usage())
        if use.what == RAW_SHARE:
            accounts[""][SCANNED] -= amount
        own[SCANNED if use.what == RAW_SHARE else use._replace(account="")] += amount
    return accounts


def total(usage: Usage, *kinds: str, is_index: bool | None = None) -> int:
    return sum(amount for use, amount in usage.items() if use.what in kinds and is_index in (None, use.is_index))
