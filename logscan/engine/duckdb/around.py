"""The SQL that takes a page of sorted hits, with their context, and numbers the groups by their first hit."""

from __future__ import annotations

from logscan.engine.duckdb.expressions import ExpressionWriter
from logscan.plan.nodes import Around


def around_sql(plan: Around, source: str, expressions: ExpressionWriter) -> str:
    reach = plan.reach
    block, serial = map(expressions.name, (reach.block, reach.serial))
    is_hit, is_context, group = map(expressions.name, (reach.is_hit, plan.is_context, plan.group))
    keys = expressions.sort_keys(plan.keys) or f"{block}, {serial}"
    on_page = f"{is_hit} AND ranked > {plan.offset}"
    if plan.count is not None:
        on_page += f" AND ranked <= {plan.offset + plan.count}"
    in_object = f"PARTITION BY {block} ORDER BY {serial}"
    within_reach = f"{in_object} RANGE BETWEEN {reach.after} PRECEDING AND {reach.before} FOLLOWING"
    for columns, condition in (
        (f", row_number() OVER (ORDER BY {is_hit} DESC, {keys}) AS ranked", ""),
        (f", CASE WHEN {on_page} THEN ranked END AS paged", ""),
        ("", f" QUALIFY count(paged) OVER ({within_reach}) > 0"),
        (f", {serial} - row_number() OVER ({in_object}) AS run", ""),
        (f", min(paged) OVER (PARTITION BY {block}, run) AS best", ""),
        (f", CASE WHEN paged IS NULL THEN true END AS {is_context}, dense_rank() OVER (ORDER BY best) AS {group}", ""),
    ):
        source = f"SELECT *{columns} FROM ({source}){condition}"
    return source
