"""Has the readers of a Summary send only the rows that can be on the page."""

from __future__ import annotations

import dataclasses

from logscan.plan import types
from logscan.plan.expressions import Field, SortKey
from logscan.plan.nodes import Gather, Limit, Query, Scan, Sort, Summary
from logscan.plan.tree import Tree, find_all, rewrite
from logscan.planner.order import order_of


def send_only_the_page(query: Query) -> Query:
    def told(node: Tree) -> Tree:
        match node:
            case Limit(Sort(Gather(Summary() as summary) as gather, keys), offset, int(count)) if (
                count and not node.is_long
            ):
                scan = next(find_all(summary, Scan))
                is_as_read = keys == order_of(scan) and not scan.is_by_time
                if is_as_read or all(map(_is_plain, keys)):
                    paged = dataclasses.replace(summary, page_rows=offset + count, page_keys=() if is_as_read else keys)
                    gather = dataclasses.replace(gather, stages=paged, ordered=is_as_read)
                    return Limit(Sort(gather, keys), offset, count)
        return node

    return rewrite(query, told)


def _is_plain(key: SortKey) -> bool:
    return isinstance(key.value, Field) and key.value.type == types.BIGINT and not key.nulls_first
