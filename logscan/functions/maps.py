"""Maps"""

from __future__ import annotations

from logscan.common.errors import StatementError
from logscan.functions import arrays
from logscan.functions.table import declarer
from logscan.plan import types
from logscan.plan.expressions import Call, Expr, Template
from logscan.plan.properties import Property
from logscan.schema_infer.conversion import canonical, convert, each

define = declarer(__name__)

_PIECES = "list_filter(string_split($0, $1), lambda v, n: v <> '' OR n < len(string_split($0, $1)))"
_PAIRS = f"list_transform({_PIECES}, lambda v: string_split(v, $2))"
_HAS_NO_PAIRS = f"$1 IN ('', $2) OR $2 = '' OR list_bool_or(list_transform({_PAIRS}, lambda v: len(v) <> 2))"
_KEYS = f"list_transform({_PAIRS}, lambda v: v[1])"


def split_entries(value: Expr, between: Expr, within: Expr) -> Expr:
    """A row of key and value for each pair in the text."""
    template = Template(
        f"list_transform({_PAIRS}, lambda v: struct_pack(f1 := v[1], f2 := v[2]))",
        _HAS_NO_PAIRS,
        "'Cannot split ''' || left($0, 200) || ''' into pairs. Use try(…) to get NULL instead.'",
    )
    entry = types.Type("row", (types.VARCHAR, value.type))
    return Call("$split_entries", (value, between, within), template, type=types.array_of(entry))


def _map(keys: Expr, values: Expr) -> Expr:
    if keys.type.elements[0].elements:
        raise StatementError(f"A map's key cannot be {keys.type.elements[0]}.")
    if keys.type.elements[0] == types.NUMBER:
        keys = each(keys, lambda key: convert(canonical(key), types.UNCAST))
    result = types.map_of(keys.type.elements[0], values.type.elements[0])
    return Call("map", (keys, values), Template("map($0, $1)", raises=True), type=result)


define("map", "A map from an array of keys and one of values.").rule("array(K), array(V) -> map(K, V)", _map)
define("map_keys", "The keys.").sql("map(K, V) -> array(K)", "map_keys($0)", properties=Property.PIECE)
define("map_values", "The values.").sql("map(K, V) -> array(V)", "map_values($0)", properties=Property.PIECE)
define("split_to_map", "A map from pairs, given what is between pairs and what is between key and value.").sql(
    "S, varchar, varchar -> map(varchar, S)",
    f"map({_KEYS}, list_transform({_PAIRS}, lambda v: v[2]))",
    fails_if=f"{_HAS_NO_PAIRS} OR list_unique({_KEYS}) < len({_KEYS})",
    message="'Cannot split ''' || left($0, 200) || ''' into pairs with distinct keys. Use try(…) to get NULL instead.'",
)
arrays.define("cardinality").sql("map(K, V) -> bigint", "CAST(cardinality($0) AS BIGINT)")
arrays.define("element_at").sql("map(K, V), K -> V", "$0[$1]", properties=Property.PIECE)
arrays.define("[]").sql(
    "map(K, V), K -> V",
    "$0[$1]",
    fails_if="NOT map_contains($0, $1)",
    message="'The map has no key ''' || $1 || '''. Use element_at to get NULL instead.'",
)
