"""Enters an execution in the ledger, with what its shortcuts saved and what an index could have done for it."""

from __future__ import annotations

import contextlib
import math
import time
from collections.abc import Callable, Collection, Iterable, Mapping
from typing import Any, NamedTuple

from logscan.access.index_use import IndexUse
from logscan.catalog import ledger
from logscan.catalog.ledger import LedgerEntry
from logscan.catalog.sidecar import Coverage, Traits
from logscan.common.statistics import BY_INDEX, Statistics
from logscan.common.tuning import USUAL
from logscan.engine.context import RunContext
from logscan.engine.execution import Execution
from logscan.engine.fields_met import fields_met
from logscan.engine.reporting import mode_of
from logscan.plan.expressions import DEFAULT_FIELDS, LEVEL_FIELD, Field, Form, dotted
from logscan.plan.tree import Tree, find_all
from logscan.prices.money import plain
from logscan.scanner import row_blocks

MAX_FIELDS = 100


class Heading(NamedTuple):
    """What was asked."""

    command: str
    store: str
    source: str
    options: Mapping[str, Any]
    joined: Mapping[str, str]
    shape: Callable[[Collection[str]], str] | None = None


def record(heading: Heading, execution: Execution | None) -> None:
    """Adds a run to the ledger. With no execution, the statement was refused. No trouble here may fail a query."""
    if not ledger.is_on():
        return
    with contextlib.suppress(Exception):
        # A quoted name that no event has may have been meant as text. Any of Athena's may have had quotes.
        used = [field for field in find_all(execution.context.query, Field) if field.name] if execution else []
        quoted = {field.name for field in used if any(part.exact or part.is_athena for part in field.name)}
        unmet = quoted - fields_met(execution.context.diagnostics, list(quoted)) if execution else set()
        names = list(dict.fromkeys(field.name for field in used if field.name not in unmet))
        shape = heading.shape({part.text for name in names for part in name}) if heading.shape else ""
        figures = _figures(execution, list(dict.fromkeys(map(dotted, names)))) if execution else {"status": "failed"}
        asked = {name: value for name, value in heading._asdict().items() if name != "shape"}
        ledger.append(LedgerEntry(time=round(time.time(), 3), statement=shape, **asked, **figures))


def _figures(execution: Execution, fields: list[str]) -> dict[str, Any]:
    context = execution.context
    statistics, tariff = execution.statistics, execution.tariff
    cost = tariff.cost(usage := statistics.usage)
    # How far a plain scan would have gone before it stopped is not known.
    has_read_all = execution.status == "complete" and not context.stopped_early
    spared = statistics.spared_by_shortcut() if has_read_all else {}
    may_need_index = has_read_all and statistics.bytes_scanned
    if BY_INDEX in spared:
        spared[BY_INDEX].subtract({use: amount for use, amount in usage.items() if use.is_index})
    return {
        "status": execution.status,
        "fields": fields[:MAX_FIELDS],
        "mode": mode_of(statistics, statistics.bytes_scanned),
        "seconds": round(execution.seconds, 3),
        **ledger.figures_of(statistics, tariff),
        "spared": {by: ledger.amounts_of(amounts) for by, amounts in spared.items()},
        "saved": {by: plain(tariff.cost(usage + amounts).amount - cost.amount) for by, amounts in spared.items()},
        "needs": _needs(context, statistics, set(fields[:MAX_FIELDS])) if may_need_index else None,
    }


def _needs(context: RunContext, statistics: Statistics, allowed: set[str]) -> dict[str, Any] | None:
    """The fields with which an index would answer the query, and those with which it would settle its filters."""
    spec = context.spec
    if len(context.reader_plans) != 1 or context.subsearches or len(spec.tables) > 1 or not spec.uses_indexes:
        return None
    if spec.tables[""].is_one_of_several:
        return None
    (plan,) = context.reader_plans
    if plan.context or plan.offsets is not None:
        return None
    absent: tuple[str, ...] = ()
    traits = None
    if plan.request.reads_text_fields:
        absent = tuple(name for name in DEFAULT_FIELDS if name not in allowed)
        is_json = context.diagnostics.findings().first_formats <= {"json", "cloudtrail"}
        traits = Traits("any", absent, not is_json)
    every = [name for name in _names(field for _, field in plan.request.columns) if name not in absent]
    if not allowed.issuperset(set(every) - {LEVEL_FIELD}):
        return None
    tested = [name for name in _names(plan.conditions) if name not in absent]
    whole, filtering = (IndexUse(plan, Coverage(tuple(names)), True, traits) for names in (every, tested))
    narrows = not statistics.indexed and 0 < len(filtering.conditions) == len(plan.conditions)
    read, fetched = _shares_left(statistics, statistics.rows_out_of(plan.last_step))
    return {
        "whole": every if whole.is_whole else None,
        "filters": tested if narrows else None,
        "only_shows": filtering.only_shows,
        "still_read": round(read, 4),
        "still_fetched": round(fetched, 4),
    }


def _shares_left(statistics: Statistics, matches: int) -> tuple[float, float]:
    """The shares that an index would leave to read and to fetch.

    Both are the row blocks with a match. Any other object with one is fetched, and read up to its last.
    """
    if statistics.formats[row_blocks.FORMAT_NAME]:
        share = -math.expm1(-matches / max(len(statistics.read), statistics.bytes_scanned / USUAL.row_block_bytes))
        return share, share
    each = matches / max(1, len(statistics.read))
    return (1 + math.expm1(-each) / each, -math.expm1(-each)) if each else (0, 0)


def _names(trees: Iterable[Tree]) -> list[str]:
    fields = (field for tree in trees for field in find_all(tree, Field))
    names = (LEVEL_FIELD if field.form == Form.LEVEL else dotted(field.name) for field in fields)
    return list(dict.fromkeys(filter(None, names)))
