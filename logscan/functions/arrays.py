"""Arrays"""

from __future__ import annotations

from collections.abc import Sequence

from logscan.functions.table import declarer
from logscan.plan import types
from logscan.plan.expressions import Call, Expr, Template
from logscan.schema_infer.conversion import unify

define = declarer(__name__)


def array(elements: Sequence[Expr]) -> Expr:
    args = tuple(unify(elements, "The elements of an array"))
    result = types.array_of(args[0].type if args else types.UNKNOWN)
    return Call("array", args, Template("CAST([$*] AS $T)", strict=False), type=result)


define("[]").sql(
    "array(T), bigint -> T",
    "$0[$1]",
    fails_if="$1 < 1 OR $1 > len($0)",
    message="'Array subscript ' || $1 || ' is outside 1 to ' || len($0) || '. Use element_at to get NULL instead.'",
)
define("cardinality", "The number of elements.").sql("array(T) -> bigint", "len($0)")
define("element_at", "The element at a position, counted from 1 or, if negative, from the end. NULL outside.").sql(
    "array(T), bigint -> T", "$0[$1]", fails_if="$1 = 0", message="'Array positions start at 1.'"
)
define("contains", "Whether the array has the value.").sql(
    "array(T), T -> boolean",
    "CASE WHEN list_contains($0, $1) THEN true WHEN $1 IS NOT NULL AND list_count($0) = len($0) THEN false END",
)
define("array_sort", "The elements in ascending order, NULLs last.").sql(
    "array(T) -> array(T)", "list_sort($0, 'ASC', 'NULLS LAST')"
)
