"""JSON"""

from __future__ import annotations

import re
from functools import partial

from logscan.common.errors import StatementError
from logscan.functions.arrays import array
from logscan.functions.rows import fields_of, unless_null
from logscan.functions.table import call, constant, declarer, kernel_call, once
from logscan.plan import types
from logscan.plan.expressions import Call, Expr, FieldName, Template, text
from logscan.plan.properties import Property
from logscan.schema_infer.conversion import convert, each

define = declarer(__name__)

_STEP = re.compile(
    r"""(?P<every>\.\*|\.?\[\*\])|\.(?P<word>[^.\[\]*]+)|"""
    r"""\[(?:(?P<bare>\w+)|"(?P<double>(?:[^"\\]|\\.)*)"|'(?P<single>[^']*)')\]"""
)
_MAX_INDEX_DIGITS = 15
_EVERY_CHILD = ("*", -2)
_ROOT = text("$")


def field_in(value: Expr, name: FieldName) -> Expr:
    """The field of that name in an event, or in text that holds a JSON object."""
    if value.type != types.EVENT:
        # In an event, a line that is not JSON has the field `message`. In a value, it has none.
        sql = r"""CASE WHEN regexp_matches($0, '^\s*\{\s*"') THEN $0 END"""
        value = Call("$as_event", (value,), Template(sql, properties=Property.SAME), type=types.EVENT)
    return kernel_call("$field", value, "field", name, type=types.UNCAST, properties=Property.UNESCAPED_PIECE)


def path_steps(written: str) -> list[tuple[str, int]]:
    """A JSON path as the kernel takes it: a list of steps, each a key and an index or -1, or else a wildcard."""
    rest = written[1:] if written.startswith("$") else written if written.startswith("[") else "." + written
    steps, position = [], 0
    while position < len(rest):
        step = _STEP.match(rest, position)
        if step is None:
            raise StatementError("""Invalid JSON path. Write steps such as $.a.b, $.list[0], $.list[*] and $["a.b"].""")
        key = step[step.lastgroup or 0]
        key = re.sub(r"\\(.)", r"\1", key) if step["double"] else key
        is_index = key.isascii() and key.isdigit() and len(key) <= _MAX_INDEX_DIGITS
        steps.append(_EVERY_CHILD if step["every"] else (key, int(key) if is_index else -1))
        position = step.end()
    return steps


def steps_to_one(written: str, advice: str) -> list[tuple[str, int]]:
    """The steps of a path for something that has no use for the array of matches that a wildcard gives."""
    if _EVERY_CHILD in (steps := path_steps(written)):
        raise StatementError(f"A JSON path with * gives an array of all its matches. {advice}")
    return steps


def to_json(value: Expr) -> Expr:
    """The value as JSON. Text becomes a JSON string, and so does whatever else JSON has no type for."""
    if value.type == types.NUMBER:
        sql = "coalesce(CAST($0.i AS VARCHAR), CAST(to_json($0.d) AS VARCHAR))"
    elif value.type.name == "array":
        items = "list_transform($0, lambda v: coalesce(v, 'null'))"
        sql = f"('[' || array_to_string({items}, ',') || ']')"
        return Call("$to_json", (each(value, to_json),), Template(sql), type=types.JSON)
    elif value.type.name == "map":
        keys, values = call("map_keys", value), call("map_values", value)
        parts = each(keys, lambda key: to_json(convert(key, types.UNCAST))), each(values, to_json)
        members = "list_transform(list_zip($0, $1), lambda v: v[1] || ':' || coalesce(v[2], 'null'))"
        sql = f"CASE WHEN $0 IS NOT NULL THEN '{{' || array_to_string({members}, ',') || '}}' END"
        return Call("$to_json", parts, Template(sql), type=types.JSON)
    elif value.type.name == "row":
        return once(value, _row_as_json)
    elif value.type in (types.IPADDRESS, types.INTERVAL, types.MONTHS):
        return to_json(convert(value, types.UNCAST))
    elif value.type == types.DOUBLE:
        sql = """regexp_replace(CAST(to_json($0) AS VARCHAR), '^(-?Infinity|NaN)$', '"\\1"')"""
    elif value.type.name == "decimal":
        sql = "CAST($0 AS VARCHAR)"
    else:
        sql = "$0" if value.type == types.JSON else "CAST(to_json($0) AS VARCHAR)"
    return Call("$to_json", (value,), Template(sql), type=types.JSON)


def cast_to_json(value: Expr) -> Expr:
    """As `to_json`, but uncast text that holds an array or an object is that."""
    if value.type == types.UNCAST:
        template = Template(r"CASE WHEN regexp_matches($0, '^\s*[\[{]') THEN $0 END")
        nested = Call("$nested", (value,), template, type=types.VARCHAR)
        checked = kernel_call("$json_checked", nested, "json_checked", type=types.JSON)
        return call("coalesce", checked, to_json(value))
    if value.type.name == "array":
        return to_json(each(value, cast_to_json))
    if value.type.name == "map":
        return to_json(call("map", call("map_keys", value), each(call("map_values", value), cast_to_json)))
    return to_json(value)


def _row_as_json(value: Expr) -> Expr:
    """An object if the fields have names, and otherwise an array."""
    fields = array([to_json(field) for field in fields_of(value)])
    names = array([text(name) for name in value.type.names])
    return unless_null(value, to_json(call("map", names, fields) if value.type.names else fields))


def children(value: Expr, path: Expr = _ROOT, keys: bool = False) -> Expr:
    """The values in the array or object at a path, or the object's keys. NULL for anything else."""
    result = types.array_of(types.VARCHAR if keys else types.JSON)
    return kernel_call("$json_children", value, "json_children", _steps(path), keys, type=result)


def elements(value: Expr) -> Expr:
    sql = r"CASE WHEN regexp_matches($0, '^\s*\[') THEN $0 END"
    return children(Call("$as_array", (value,), Template(sql), type=types.VARCHAR))


def extract_scalar(value: Expr, path: Expr = _ROOT) -> Expr:
    result = types.VARCHAR if value.type == types.VARCHAR else types.UNCAST
    advice = "Use json_extract for that array, or an index such as [0] for one value."
    steps = steps_to_one(constant(path, "A JSON path"), advice)
    return kernel_call(
        "json_extract_scalar", value, "json_scalars", steps, type=result, properties=Property.UNESCAPED_PIECE
    )


def _steps(path: Expr) -> list[tuple[str, int]]:
    return path_steps(constant(path, "A JSON path"))


def _extract(value: Expr, path: Expr) -> Expr:
    return kernel_call("json_extract", value, "json_values", _steps(path), type=types.JSON)


def _parse(value: Expr) -> Expr:
    template = Template("$1", message="'Cannot read ''' || left($0, 200) || ''' as JSON.'", strict=False)
    checked = partial(kernel_call, "$json_checked", operation="json_checked", type=types.JSON)
    return once(value, lambda value: Call("json_parse", (value, checked(value)), template, type=types.JSON))


def _size(value: Expr, path: Expr) -> Expr:
    template = Template("coalesce(len($0), CASE WHEN $1 IS NOT NULL THEN 0 END)", strict=False)
    return Call("json_size", (children(value, path), _extract(value, path)), template, type=types.BIGINT)


def _array_get(array: Expr, index: Expr) -> Expr:
    template = Template("nullif($0[if($1 < 0, $1, least($1, len($0)) + 1 + 0 * $1)], 'null')")
    return Call("json_array_get", (elements(array), index), template, type=types.JSON)


def _array_contains(test: str, array: Expr, wanted: Expr) -> Expr:
    sql = f"CASE WHEN $1 IS NOT NULL THEN len(list_filter($0, lambda v: {test})) > 0 END"
    return Call("json_array_contains", (elements(array), wanted), Template(sql), type=types.BOOLEAN)


def _leaves(value: Expr, name: Expr | None = None) -> Expr:
    event = Call("$as_member", (cast_to_json(value),), Template("""('{"":' || $0 || '}')"""), type=types.VARCHAR)
    inside = f".{constant(name, 'A name')}" if name else ""
    return kernel_call("json_leaves", event, "counted_values", inside, type=types.array_of(types.UNCAST))


define("json_extract_scalar", "The string, number or boolean at a path, as text. NULL for anything else.").rule(
    "S, varchar -> S", extract_scalar
)
define(
    "json_extract",
    'The JSON at a path such as `$.a[0]`, `$["a.b"]` or plain `a`. With `[*]` or `.*`, an array of all the matches.',
).rule("varchar, varchar -> json", _extract)
(
    define(
        "json_leaves",
        "The distinct strings, numbers and booleans in a field's arrays, however deep, or under a dotted name in it.",
    )
    .rule("T -> array(uncast)", _leaves)
    .rule("T, varchar -> array(uncast)", _leaves)
)
define("json_parse", "Text as JSON. It is an error if the text is not JSON.").rule("varchar -> json", _parse)
define("is_json_scalar", "Whether JSON is a string, number, boolean or null. Other text is an error.").rule(
    "varchar -> boolean", lambda value: call("regexp_like", _parse(value), text(r"^\s*[^\s\[{]"))
)
define("json_format", "JSON as text.").sql("varchar -> varchar", "$0")
define("json_size", "How many members or elements the value at a path has; 0 for a scalar.").rule(
    "varchar, varchar -> bigint", _size
)
define("json_array_get", "The element at an index, counted from 0 or, if negative, from the end. NULL outside.").rule(
    "varchar, bigint -> json", _array_get
)
define("json_array_length", "How many elements a JSON array has.").rule(
    "varchar -> bigint", lambda array: call("cardinality", elements(array))
)
(
    define("json_array_contains", "Whether a JSON array has this string, number or boolean.")
    .rule(
        "varchar, varchar -> boolean",
        partial(_array_contains, """v LIKE '"%' AND logscan_text(v, '["json_scalars", []]') = $1"""),
    )
    .rule("varchar, bigint -> boolean", partial(_array_contains, "logscan_number(v, 0).i = $1"))
    .rule("varchar, double -> boolean", partial(_array_contains, "logscan_number(v, 0).d = $1"))
    .rule("varchar, boolean -> boolean", partial(_array_contains, "v = CAST($1 AS VARCHAR)"))
)
