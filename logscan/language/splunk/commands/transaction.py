"""The transaction command."""

from __future__ import annotations

import dataclasses
import re

from logscan.common.errors import StatementError
from logscan.functions.aggregates import plain
from logscan.functions.conditions import any_of
from logscan.functions.splunk import operators
from logscan.functions.splunk.clock import span_of
from logscan.functions.splunk.values import as_key, as_number, as_text, is_set, sql
from logscan.language.remainder import NOTHING
from logscan.language.splunk.aggregates import Measure, grouped, joined, result_of, union_of
from logscan.language.splunk.commands.registry import command
from logscan.language.splunk.commands.stats import eval_test_in
from logscan.language.splunk.context import Context
from logscan.language.splunk.remainder import LISTS, SETS, Packed
from logscan.language.splunk.rows import RAW, TIME, Rows
from logscan.language.splunk.search import test_in
from logscan.plan import types
from logscan.plan.command_types import CENTRALIZED
from logscan.plan.expressions import FALSE, Expr, Field, Form, SortKey, text
from logscan.plan.nodes import Aggregate, Join, Plan, Scan, Sort, Stage, TransactionRules, Transactions

_UNLIMITED = 1e300


@command(
    "transaction",
    CENTRALIZED,
    "maxspan maxpause maxevents startswith endswith keepevicted mvlist maxopentxn maxopenevents",
)
def _transaction(context: Context, rows: Rows) -> Rows:
    cursor, names = context.cursor, context.cursor.names()
    if any("*" in name for name in names):
        raise StatementError("transaction takes the names of fields, with no *.")
    rows, (time, *keys) = rows.computing(
        [(TIME, as_number(rows[TIME])), *((n, as_text(as_key(rows[n]))) for n in names)]
    )
    rows = rows.where(any_of(list(map(is_set, keys)))) if keys else rows
    starts, ends = (_mark(context, rows, option) for option in ("startswith", "endswith"))
    span, pause, count = (_limit(context, option) for option in ("maxspan", "maxpause", "maxevents"))
    rules = TransactionRules(span, pause, count, starts != FALSE, ends != FALSE)
    words = "".join(f" || ' ' || coalesce(hex(${number}) || '.', '-')" for number in range(3, 3 + len(keys)))
    bits = "CAST($1 IS TRUE AS INTEGER) || CAST($2 IS TRUE AS INTEGER)"
    event = sql(
        "$event",
        f"(coalesce(CAST($0 AS VARCHAR), '-') || ' ' || {bits}{words})",
        time,
        starts,
        ends,
        *keys,
        type=types.VARCHAR,
    )
    # Several keys link events in chains, so only one can divide the work.
    key = keys[0] if len(keys) == 1 else text("")
    order = (SortKey(time, descending=True), *_latest_first(rows.plan))
    grouping = Transactions(rows.plan, event, key, order, rules)
    table = _merged(context, rows.on(grouping), {"*number": grouping.number, "*closed": grouping.is_closed}, time)
    if (rules.has_starts or rules.has_ends) and not cursor.flag("keepevicted", False):
        table = table.where(sql("=", "($0 = 1)", table["*closed"], type=types.BOOLEAN))
    plan = Sort(table.plan, (SortKey(table["*number"]),))
    named = {name: value for name, value in table.named.items() if not name.startswith("*")}
    return Rows(plan, named, table.remainder).setting({"closed_txn": table["*closed"]})


def _latest_first(plan: Plan) -> list[SortKey]:
    """What puts events of one moment latest first, even with --by-time, unless a command has sorted them."""
    while not isinstance(plan, Scan):
        if isinstance(plan, Join):
            plan = plan.left
        elif isinstance(plan, Stage) and not (isinstance(plan, Aggregate) or (isinstance(plan, Sort) and plan.keys)):
            plan = plan.input
        else:
            return []
    return [
        SortKey(Field(plan.id, form), descending=True) for form in (Form.TIME, Form.NANOS, Form.BLOCK, Form.POSITION)
    ]


def _merged(context: Context, rows: Rows, keys: dict[str, Expr], time: Expr) -> Rows:
    """A row for each transaction. Its lists are oldest first."""
    is_listed = context.cursor.flag("mvlist", False)
    others = {name: value for name, value in rows.named.items() if name not in (TIME, RAW)}
    results = {
        TIME: (first := plain("min", types.DOUBLE, time)),
        **{name: result_of(Measure(name, "list" if is_listed else "values", v), rows) for name, v in others.items()},
        "duration": operators.arithmetic("-", plain("max", types.DOUBLE, time), first),
        "eventcount": plain("count", types.BIGINT),
    }
    if RAW in rows.named:
        results[RAW] = joined(as_text(as_key(rows[RAW])), "\n")
    if rows.remainder is not NOTHING:
        results["*remainder"] = union_of(rows.others.event(), LISTS if is_listed else SETS)
    table = grouped(rows.plan, keys, results)
    return dataclasses.replace(
        table, remainder=NOTHING if rows.remainder is NOTHING else Packed(table["*remainder"], has_lists=True)
    )


def _mark(context: Context, rows: Rows, option: str) -> Expr:
    if (written := context.cursor.options.get(option)) is None:
        return FALSE
    if re.match(r"(?i)eval\s*\(", written):
        return eval_test_in(context, rows, written[4:])[0]
    is_phrase = not re.search(r'[="()]', written)
    return test_in(context, rows, f'"{written}"' if is_phrase else written)


def _limit(context: Context, option: str) -> float:
    if (written := context.cursor.options.get(option, "-1")).startswith("-"):
        return _UNLIMITED
    if option == "maxevents":
        return context.cursor.count(option, 0) or _UNLIMITED
    return 0 if re.fullmatch("0[a-z]*", written) else span_of(written).seconds or span_of(written).months * 31 * 86400
