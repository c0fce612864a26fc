"""What the time range does to a joined store: it never cuts a lookup.

Only an object's bytes say whether it is a table, and whether its events have times. So the scan loses its range, and a
filter takes its place, which caches and indexes answer like any other.
"""

from __future__ import annotations

from collections.abc import Collection
from dataclasses import replace

from logscan.common.times import ALL_TIME, NANOS
from logscan.functions import call
from logscan.functions.comparison import compare, is_in
from logscan.functions.conditions import all_of, any_of, negate
from logscan.plan.expressions import Expr, Field, Form, integer, text
from logscan.plan.nodes import Filter, Query, Scan
from logscan.plan.tree import Tree, rewrite

TABLE_FORMATS = ("csv", "tsv")


def keep_lookups_whole(query: Query, with_time_field: Collection[str]) -> Query:
    """Puts a filter in place of each joined store's time range.

    Joined stores keep their untimed events, and all of a CSV or TSV unless they are among `with_time_field`.
    """

    def filtered(scan: Tree) -> Tree:
        if not (isinstance(scan, Scan) and not scan.is_searched and scan.period != ALL_TIME):
            return scan
        start, end = scan.period
        bounds = [] if start is None else [negate(_is_before(scan, start))]
        if end is not None:
            bounds.append(_is_before(scan, end))
        kept = [call("is null", Field(scan.id, Form.TIME)), all_of(bounds)]
        if scan.table not in with_time_field:
            kept.append(is_in(Field(scan.id, Form.FORMAT), [text(name) for name in TABLE_FORMATS]))
        return Filter(replace(scan, period=ALL_TIME, joined_period=scan.period), any_of(kept))

    return rewrite(query, filtered)


def _is_before(scan: Scan, moment: int) -> Expr:
    seconds, nanos = Field(scan.id, Form.TIME), Field(scan.id, Form.NANOS)
    second, part = map(integer, divmod(moment, NANOS))
    earlier = compare("<", seconds, second)
    if not part.value:
        return earlier
    return any_of([earlier, all_of([compare("=", seconds, second), compare("<", nanos, part)])])
