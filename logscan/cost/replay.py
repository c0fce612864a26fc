"""What a query in the ledger would have used with another index, or with none."""

from __future__ import annotations

from collections.abc import Sequence

from logscan.catalog.ledger import LedgerEntry, usage_of
from logscan.catalog.sidecar import folded
from logscan.commands.survey import Survey
from logscan.common.statistics import BY_INDEX
from logscan.common.usage import GET, LIST, RAW, STORED, Usage, Use

Names = frozenset[bytes]

_BYTES_A_REQUEST = 2**20


def without_index(entry: LedgerEntry) -> Usage:
    usage = usage_of(entry.usage) + usage_of(entry.spared.get(BY_INDEX, ()))
    return Usage({use: amount for use, amount in usage.items() if not use.is_index})


def with_index(entry: LedgerEntry, indexed: Names | None, survey: Survey) -> Usage:
    """An index spares reading, but the source is listed all the same."""
    usage, needs = usage_of(entry.usage), entry.needs
    if needs and covers(indexed, names := names_of(needs["whole"])):
        read = fetched = 0.0
    elif needs and covers(indexed, names := names_of(needs["filters"])):
        # An object is read halfway to a lone match, on average.
        read, fetched = needs["still_read"], needs.get("still_fetched", min(1, 2 * needs["still_read"]))
    else:
        return usage
    shares = {RAW: read, STORED: fetched, GET: fetched}
    left = Usage({use: n if use.is_index else round(n * shares.get(use.what, 1)) for use, n in usage.items()})
    return left + _reading_of_index(names or frozenset(), survey, fetched > 0, any(use.is_index for use in usage))


def _reading_of_index(names: Names, survey: Survey, narrows: bool, was_opened: bool) -> Usage:
    """What it takes to fetch these fields from a shared index. One on this machine takes nothing."""
    if not survey.index_place:
        return Usage()
    stored = sum(survey.column_bytes[name] for name in names)
    amounts = {
        LIST: int(not was_opened),
        # Besides the fields, a query reads each sidecar's table of blocks, Bloom filters, positions and manifest.
        GET: survey.sidecars * (len(names) + 2 + narrows + (not was_opened)) + stored // _BYTES_A_REQUEST,
        STORED: stored,
    }
    return Usage({Use(what, survey.index_place, is_index=True): amount for what, amount in amounts.items()})


def index_size(indexed: Names | None, survey: Survey) -> int:
    return 0 if indexed is None else survey.base_bytes + sum(survey.column_bytes[name] for name in indexed)


def covers(indexed: Names | None, needed: Names | None) -> bool:
    """Whether an index has the fields needed. None stands for no index, and for a need that no index meets."""
    return indexed is not None and needed is not None and needed <= indexed


def names_of(fields: Sequence[str] | None) -> Names | None:
    return None if fields is None else frozenset(map(folded, fields))
