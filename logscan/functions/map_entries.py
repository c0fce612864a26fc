"""Maps' entries"""

from __future__ import annotations

from logscan.common.errors import StatementError
from logscan.functions import maps
from logscan.functions.array_sets import concatenated, first_positions, selected
from logscan.functions.arrays import array
from logscan.functions.lambdas import applied
from logscan.functions.rows import columns_of, fields_of, row, zipped
from logscan.functions.table import UnboundLambda, call, declarer, once
from logscan.plan import types
from logscan.plan.expressions import Expr, Lambda, NamePart, Parameter, new_id
from logscan.schema_infer.conversion import convert, each
from logscan.schema_infer.nesting import member

define = declarer(__name__)


def _as_entry(element: Expr) -> Expr:
    """An object's members have no order to go by, so they must have the usual names, as in a header or a tag."""
    name, key, value = (member(element, (NamePart(word, exact=False),)) for word in ("name", "key", "value"))
    return row(convert(call("coalesce", name, key), types.VARCHAR), value)


def as_entries(entries: Expr) -> Expr:
    element = entries.type.elements[0]
    if element == types.UNCAST:
        return each(entries, _as_entry)
    if element.name != "row" or len(element.elements) != 2:
        raise StatementError(f"A map's entries are rows of a key and a value, not {element}.")
    return entries


def from_entries(entries: Expr) -> Expr:
    return once(as_entries(entries), lambda entries: call("map", *columns_of(entries)))


def from_first_entries(entries: Expr) -> Expr:
    """A map in which each key has its first value."""
    return from_entries(once(entries, lambda entries: selected(entries, first_positions(columns_of(entries)[0]))))


def _entries(value: Expr) -> Expr:
    return once(value, lambda value: zipped(call("map_keys", value), call("map_values", value)))


def _filter(value: Expr, function: UnboundLambda) -> Expr:
    def of_entry(type_: types.Type) -> Lambda:
        entry = Parameter(new_id(), type=type_)
        test = applied(function, *fields_of(entry))
        return Lambda((entry,), test, type=test.type)

    return from_entries(call("filter", _entries(value), UnboundLambda(of_entry, type=types.FUNCTION)))


def _results(value: Expr, function: UnboundLambda) -> Expr:
    return each(_entries(value), lambda entry: applied(function, *fields_of(entry)))


def _transform_keys(value: Expr, function: UnboundLambda) -> Expr:
    return once(value, lambda value: call("map", _results(value, function), call("map_values", value)))


def _transform_values(value: Expr, function: UnboundLambda) -> Expr:
    return once(value, lambda value: call("map", call("map_keys", value), _results(value, function)))


def _concat(*values: Expr) -> Expr:
    backwards = [call("reverse", _entries(value)) for value in reversed(values)]
    latest = once(concatenated(*backwards), lambda every: selected(every, first_positions(columns_of(every)[0])))
    return from_entries(call("reverse", latest))


maps.define("map").rule(" -> map(K, V)", lambda: call("map", array([]), array([])))
define("map_entries", "A row of key and value for each entry.").rule("map(K, V) -> array(T)", _entries)
define("map_from_entries", "A map from rows of key and value, or objects with `name` or `key`, and `value`.").rule(
    "array(T) -> map(K, V)", from_entries
)
define("map_concat", "The entries of all the maps. A repeated key has its last value.").rule(
    "map(K, V), map(K, V)... -> map(K, V)", _concat
)
for _name, _build, _summary in (
    ("map_filter", _filter, "The entries for which `(k, v) -> condition` is true."),
    ("transform_keys", _transform_keys, "The map with `(k, v) -> key` for each key."),
    ("transform_values", _transform_values, "The map with `(k, v) -> value` for each value."),
):
    define(_name, _summary).rule("map(K, V), function -> map(K, V)", _build)
