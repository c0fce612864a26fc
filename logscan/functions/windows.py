"""Window functions"""

from __future__ import annotations

from functools import partial

from logscan.functions.aggregates import in_order, plain
from logscan.functions.table import Kind, declarer
from logscan.plan.expressions import Expr, integer
from logscan.plan.properties import Property
from logscan.schema_infer.conversion import unify

define = declarer(__name__, Kind.WINDOW)


def _shifted(name: str, value: Expr, offset: Expr | None = None, default: Expr | None = None) -> Expr:
    value, *fallback = unify([value, default] if default else [value], f"The value and default of {name}")
    return plain(name, value.type, value, offset or integer(1), *fallback)


define("row_number", "The row's position, from 1.").sql(" -> bigint", "row_number($*)", properties=Property.ROW_NUMBER)
for _name, _result, _summary in (
    ("rank", "bigint", "The position of the first row that ties with this one."),
    ("dense_rank", "bigint", "The rank, without gaps."),
    ("percent_rank", "double", "(rank - 1) / (rows - 1)."),
    ("cume_dist", "double", "The share of rows that come before this one or tie with it."),
):
    _properties = Property.RANK if _result == "bigint" else Property.NONE
    define(_name, _summary).sql(f" -> {_result}", f"{_name}($*)", properties=_properties)
define("ntile", "The row's bucket, of n equal ones.").sql("bigint -> bigint", "ntile($*)")
for _name, _word in (("lag", "before"), ("lead", "after")):
    for _parameters in ("any", "any, bigint", "any, bigint, any"):
        define(_name, f"The value one or n rows {_word}, or a default.").rule(
            f"{_parameters} -> T", partial(_shifted, _name)
        )
for _name, _parameters, _summary in (
    ("first_value", "any", "The first value in the frame."),
    ("last_value", "any", "The last value in the frame."),
    ("nth_value", "any, bigint", "The nth value in the frame."),
):
    define(_name, _summary).rule(f"{_parameters} -> T", partial(in_order, _name))
