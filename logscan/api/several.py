"""Makes one table of several sources. Neighbours that are read alike are listed as one, so thousands cost little."""

from __future__ import annotations

import dataclasses
import itertools
import os
import re
from collections.abc import Callable, Hashable, Iterable, Sequence
from typing import TYPE_CHECKING

from logscan.access.tables import MAX_PARTS, Table
from logscan.catalog import stores
from logscan.catalog.urls import canonical, may_overlap, public
from logscan.common.errors import UsageError
from logscan.engine.budget import Limits
from logscan.prices.tariff import Tariff
from logscan.storage.key_template import KeyTemplate
from logscan.storage.local import is_pipe

if TYPE_CHECKING:
    from logscan.api.request import Request

MAX_RECORDED = 10
"""The ledger has the common folder of more paths than this."""


def request_for_all(sources: Sequence[str], request_for: Callable[[str], Request]) -> Request:
    """`request_for` gives one source's. The range and the zone of the statement are the first one's."""
    requests = _grouped(sources, request_for)
    first = requests[0]
    tariff, accounts = Tariff.of_several([each.settings.tariff for each in requests])
    tables = [
        dataclasses.replace(each.table, account=account, max_cost=each.settings.limits.max_cost, index=each.store)
        for each, account in zip(requests, accounts, strict=True)
    ]
    (label, url), *more = dict(pair for each in requests for pair in _recorded(each)).items()
    most_scanned = [each.settings.limits.max_scan for each in requests]
    limits = Limits(
        min((most for most in most_scanned if most is not None), default=None),
        first.settings.limits.max_cost,
        first.settings.limits.confirm,
    )
    return first._replace(
        table=as_one(tables),
        settings=dataclasses.replace(first.settings, tariff=tariff, limits=limits),
        store=None,
        notes=tuple(note for each in requests for note in each.notes),
        heading=first.heading._replace(store=label, source=url, joined=dict(more)),
    )


def as_one(tables: Iterable[Table], first_number: int = 0) -> Table:
    """The table that has all their parts, numbered in turn."""
    parts = (part for table in tables for part in table.parts)
    first, *rest = (dataclasses.replace(part, number=number) for number, part in enumerate(parts, first_number))
    if first_number + len(rest) >= MAX_PARTS:
        raise UsageError(
            f"A query takes at most {MAX_PARTS:,} sources. Neighbouring paths, or prefixes of one bucket, count as one."
        )
    return dataclasses.replace(first, rest=tuple(rest))


def _grouped(sources: Sequence[str], request_for: Callable[[str], Request]) -> list[Request]:
    named = set(stores.names())
    uncached = [store.url for store in stores.listed().usable if not store.options.get("cache", True)]

    def kind(source: str) -> Hashable:
        """What sources that can be listed as one have in common."""
        bucket = re.match(r"s3://[^/]+/", url := canonical(source))
        if source.lower() in named or is_pipe(source) or _is_template(source) or ("://" in url and not bucket):
            return source
        return bucket and bucket[0], any(may_overlap(other, source) for other in uncached)

    requests = []
    for _, alike in itertools.groupby(dict.fromkeys(sources), kind):
        members = list(alike)
        request = request_for(members[0])
        # An index at a location is found by its source's name, which a folder must keep.
        if request.table.index_location and not all(map(os.path.isfile, members)):
            requests += [_listing(request_for(member), [member]) for member in members]
        else:
            requests.append(_listing(request, members))
    return requests


def _listing(request: Request, members: Sequence[str]) -> Request:
    """The first member's request, made to list them all."""
    table = request.table
    if len(members) > 1:
        table = dataclasses.replace(table, source=_common_folder(members), members=tuple(members))
    elif not _is_template(table.source):
        table = dataclasses.replace(table, members=(table.source,))
    return request._replace(table=dataclasses.replace(table, is_one_of_several=True))


def _is_template(source: str) -> bool:
    return "{" in source and not os.path.lexists(source) and KeyTemplate.of(source) is not None


def _common_folder(sources: Sequence[str]) -> str:
    """The deepest that has no wildcard."""
    levels = zip(*(canonical(source).split("/")[:-1] for source in sources), strict=False)
    shared = itertools.takewhile(lambda names: len(set(names)) == 1 and not re.search(r"[*?\[{]", names[0]), levels)
    return "".join(f"{names[0]}/" for names in shared)


def _recorded(request: Request) -> list[tuple[str, str]]:
    """The name and URL of each source, for the ledger."""
    members = request.table.members
    if len(members) < 2:
        return [(request.heading.store, request.heading.source)]
    return [(url, url) for url in map(public, members if len(members) <= MAX_RECORDED else [request.table.source])]
