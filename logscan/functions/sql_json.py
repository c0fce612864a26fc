"""SQL/JSON"""

from __future__ import annotations

import re
from functools import partial

from logscan.common.errors import StatementError
from logscan.functions.arrays import array
from logscan.functions.json import elements, extract_scalar
from logscan.functions.table import call, constant, declarer, kernel_call
from logscan.plan import types
from logscan.plan.expressions import MAX_NAME_PARTS, Call, Expr, Template, integer
from logscan.schema_infer.conversion import each

define = declarer(__name__)

_STEP = re.compile(r'\.(?P<key>[A-Za-z_]\w*)|\."(?P<quoted>[^"]*)"|\[(?P<index>[0-9]{1,9})\]')
_PATH = re.compile(rf"\s*(?P<mode>lax|strict)\s+\$(?P<steps>(?:{_STEP.pattern}){{0,{MAX_NAME_PARTS}}})\s*")
_PRESENT = Template("list_filter($0, lambda v: v IS NOT NULL)")


def _step(step: re.Match[str], is_lax: bool, item: Expr) -> Expr:
    """An array of what a step finds in an item. A lax path takes an array for its elements, and the reverse."""
    inner = call("coalesce", elements(item), array([item])) if is_lax else None
    if step["index"]:
        return array([call("element_at", inner or elements(item), integer(int(step["index"]) + 1))])
    steps = [(step["key"] or step["quoted"] or "", -1)]
    return each(inner or array([item]), lambda one: kernel_call("$member", one, "json_values", steps, type=types.JSON))


def _matches(value: Expr, path: Expr) -> Expr:
    if not (parsed := _PATH.fullmatch(constant(path, "A JSON path"))):
        raise StatementError(
            "This path must be lax or strict, with only names and indexes, as in 'lax $.a[0].b'. "
            "For others, use json_extract_scalar, json_extract or json_size."
        )
    items = array([kernel_call("$json_checked", value, "json_checked", type=types.JSON)])
    for step in _STEP.finditer(parsed["steps"]):
        items = call("flatten", each(items, partial(_step, step, parsed["mode"] == "lax")))
    return Call("$present", (items,), _PRESENT, type=items.type)


def _only_match(value: Expr, path: Expr) -> Expr:
    return Call("$only", (_matches(value, path),), Template("CASE WHEN len($0) = 1 THEN $0[1] END"), type=value.type)


def _exists(value: Expr, path: Expr) -> Expr:
    template = Template("CASE WHEN $0 IS NOT NULL THEN len($1) > 0 END")
    return Call("json_exists", (value, _matches(value, path)), template, type=types.BOOLEAN)


define(
    "json_value",
    "The one string, number or boolean at a path of names and indexes, such as `lax $.a[0].b` or `strict $.a`, or "
    "NULL. A lax path looks into arrays. No clause can follow it.",
).rule("S, varchar -> S", lambda value, path: extract_scalar(_only_match(value, path)))
define("json_query", "The one value at such a path, as JSON text, or NULL.").rule(
    "varchar, varchar -> varchar", _only_match
)
define("json_exists", "Whether there is a value at such a path.").rule("varchar, varchar -> boolean", _exists)
