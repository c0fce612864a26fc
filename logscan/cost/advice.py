"""`index advise`: which fields the ledger's queries would gain from, and which indexed ones they never name."""

from __future__ import annotations

import shlex
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from decimal import Decimal
from typing import Any, NamedTuple, Unpack

from logscan.api.calls import own_session
from logscan.api.options import AllCommandOptions, tariff_of
from logscan.api.request import Source, path_of
from logscan.catalog import stores
from logscan.catalog.ledger import QUERY_COMMANDS, LedgerEntry
from logscan.catalog.sidecar import folded
from logscan.commands.index import MAX_FIELDS
from logscan.commands.survey import Survey
from logscan.common.errors import SourceError
from logscan.common.times import Moment, period_between, zone_named
from logscan.cost.history import RECENT, entries_of, is_within, url_of
from logscan.cost.replay import Names, covers, index_size, names_of, with_index
from logscan.prices.money import ZERO, rounded

LEAST_QUERIES = 2
"""How many queries a field must help to be advised. One that was run once may never be run again."""
LEAST_QUERIES_TO_DROP = 10
COLUMNS: dict[str, type] = {
    **dict.fromkeys(("source", "add", "drop"), str),
    **dict.fromkeys(("queries", "queries_helped", "bytes_scanned", "bytes_saved"), int),
    **dict.fromkeys(("index_bytes_added", "index_bytes_freed", "build_bytes"), int),
    **dict.fromkeys(("saving", "build_cost"), Decimal),
    **dict.fromkeys(("currency", "command", "note"), str),
}

_MAX_CANDIDATES = 200


class _QueryGroup(NamedTuple):
    """Past queries that an index would serve alike."""

    whole: Names | None
    """The fields with which an index would answer them."""
    filters: Names | None
    """The fields with which an index would settle their filters."""
    queries: int = 0
    scanned: int = 0
    narrowed: float = 0
    """The bytes that would go unread if just the filters' fields were indexed."""

    def unread(self, indexed: Names | None) -> float:
        """The raw bytes that these queries would not have read, with these fields indexed."""
        if covers(indexed, self.whole):
            return self.scanned
        return self.narrowed if covers(indexed, self.filters) else 0


def advise_index(
    source: Source | None = None, *, start: Moment | None = RECENT, **options: Unpack[AllCommandOptions]
) -> list[dict[str, Any]]:
    """A row for each source that has been queried since `start`, the greatest saving first."""
    recent = [e for e in entries_of(None, period_between(start, None, zone_named(None))) if e.command in QUERY_COMMANDS]
    chosen = None if source is None else url_of(source)
    by_source: dict[str, list[LedgerEntry]] = defaultdict(list)
    for entry in recent:
        if chosen is None or is_within(entry.source, chosen):
            by_source[chosen or entry.source.rstrip("/")].append(entry)
    rows = []
    for url, entries in by_source.items():
        if url == "-":
            continue
        known = (entry.store for entry in reversed(entries) if entry.store != entry.source and _is_store(entry))
        if source is None:
            name = next(known, url)
        elif isinstance(source, str) and stores.named(source):
            name = path_of(source)
        else:
            name = url
        overlapping = [e for e in recent if any(is_within(each, url) or is_within(url, each) for each in e.sources)]
        try:
            rows.append(_advice(name, entries, overlapping, options))
        except SourceError as error:
            if source is not None:
                raise
            rows.append(dict.fromkeys(COLUMNS) | {"source": name, "queries": len(entries), "note": str(error)})
    return sorted(rows, key=lambda row: -(row["bytes_saved"] or 0))


def _is_store(entry: LedgerEntry) -> bool:
    try:
        store = stores.named(entry.store)
    except SourceError:
        return False
    return store is not None and store.url == entry.source


def _advice(
    source: str, entries: Sequence[LedgerEntry], overlapping: Sequence[LedgerEntry], options: Mapping[str, Any]
) -> dict[str, Any]:
    options = {**entries[-1].options, **{name: value for name, value in options.items() if value}}
    store = stores.named(source)
    tariff = tariff_of({**(store.options if store else {}), **options})
    groups = _query_groups(entries)
    candidates = sorted(groups, key=lambda group: -group.scanned)[:_MAX_CANDIDATES]
    wanted = {name for group in candidates for name in (group.whole or set()) | (group.filters or set())}
    spellings = {folded(name): name for entry in entries for name in entry.fields if _can_be_listed(name)}
    session, rest = own_session(options)
    survey = session.survey(source, [name for key, name in spellings.items() if key in wanted], **rest)
    spellings |= {folded(name): name for name in survey.indexed.fields}
    before = frozenset(map(folded, survey.indexed.fields)) or None
    after = _chosen(candidates, before, survey)
    added = sorted((after or frozenset()) - (before or frozenset()))
    named = {folded(name) for entry in overlapping for name in entry.fields}
    unused = [name for name in survey.own.coverage.fields if folded(name) not in named]
    # What others ask of a shared index is not in this ledger.
    dropped = unused if len(overlapping) >= LEAST_QUERIES_TO_DROP and not survey.own.location else []
    helped = [group for group in groups if group.unread(after) > group.unread(before)]
    replays = ((with_index(entry, before, survey), with_index(entry, after, survey)) for entry in entries)
    saving = sum((tariff.cost(old).amount - tariff.cost(new).amount for old, new in replays if old != new), ZERO)
    build = tariff.without_minimum().cost(survey.listing + survey.reading)
    commands = list(_commands(source, [spellings[name] for name in added], dropped, survey, options))
    return {
        "source": source,
        "add": ",".join(spellings[name] for name in added),
        "drop": ",".join(dropped),
        "queries": len(entries),
        "queries_helped": sum(group.queries for group in helped),
        "bytes_scanned": sum(entry.bytes_scanned for entry in entries),
        "bytes_saved": round(sum(group.unread(after) - group.unread(before) for group in helped)),
        "index_bytes_added": index_size(after, survey) - index_size(before, survey),
        "index_bytes_freed": sum(survey.column_bytes.get(folded(name), 0) for name in dropped),
        "build_bytes": survey.raw_bytes if added else 0,
        "saving": rounded(saving),
        "build_cost": build.amount if added else ZERO,
        "currency": build.currency,
        "command": " && ".join(commands),
        "note": None,
    }


def _query_groups(entries: Iterable[LedgerEntry]) -> list[_QueryGroup]:
    found: dict[_QueryGroup, _QueryGroup] = {}
    for entry in entries:
        if needs := entry.needs:
            kind = _QueryGroup(names_of(needs["whole"]), names_of(needs["filters"]))
            so_far = found.get(kind, kind)
            found[kind] = so_far._replace(
                queries=so_far.queries + 1,
                scanned=so_far.scanned + entry.bytes_scanned,
                narrowed=so_far.narrowed + entry.bytes_scanned * (1 - needs["still_read"]),
            )
    return list(found.values())


def _chosen(groups: Sequence[_QueryGroup], indexed: Names | None, survey: Survey) -> Names | None:
    """The fields to index: again and again, the set that saves the most reading for its size, while one is worth it."""
    needs = {names for group in groups for names in (group.whole, group.filters) if names}
    sets = {names for names in needs if names <= survey.column_bytes.keys()}
    while True:
        gains = {}
        for names in sets:
            trial = names | (indexed or frozenset())
            savings = [(group.unread(trial) - group.unread(indexed), group) for group in groups]
            gain, growth = sum(amount for amount, _ in savings), index_size(trial, survey) - index_size(indexed, survey)
            is_recurring = (
                sum(group.queries for amount, group in savings if amount > group.scanned / 4) >= LEAST_QUERIES
            )
            # Adding a field reads everything again, so it must save a fair part of that.
            if is_recurring and gain > max(growth, survey.raw_bytes / 2) and len(trial) <= MAX_FIELDS:
                gains[trial] = gain / max(1, growth)
        if not gains:
            return indexed
        indexed = max(gains, key=lambda trial: (gains[trial], sorted(trial)))


def _commands(
    source: str, added: Sequence[str], dropped: Sequence[str], survey: Survey, options: Mapping[str, Any]
) -> Iterator[str]:
    """The command lines that carry out the advice."""

    def flags(*names: str) -> Iterator[str]:
        for name, value in options.items():
            if name not in names:
                continue
            for each in value if isinstance(value, list | tuple) else [value]:
                yield f"--{name.replace('_', '-')}" + ("" if each is True else f"={each}")

    own = survey.own.coverage
    s3 = list(flags("endpoint_url", "addressing_style", "profile", "no_sign_request", "requester_pays"))
    location = [f"--location={survey.own.location}"] if survey.own.location else []
    if dropped:
        yield shlex.join(["logscan", "index", "drop", source, "--fields=" + ",".join(dropped), *s3])
    # A query uses one index for an object, so this one must also have what others that serve the source have.
    fields = [name for name in (*survey.indexed.fields, *added) if name not in dropped]
    if added:
        what = ["--fields=" + ",".join(fields)]
        if own.full_text:
            what.append("--full-text")
        reading = flags("format", "encoding", "time_field", "time_format", "tz", "exclude", "in_region")
        yield shlex.join(["logscan", "index", "build", source, *what, *location, *reading, *s3])


def _can_be_listed(name: str) -> bool:
    return name == name.strip() and not {",", "*"} & set(name) and all(name.split("."))
