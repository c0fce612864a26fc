"""Regular expressions"""

from __future__ import annotations

import re

from logscan.common.errors import StatementError
from logscan.functions.table import constant, declarer
from logscan.plan import re2, types
from logscan.plan.expressions import Call, Expr, Literal, Template, integer, text
from logscan.plan.properties import Property
from logscan.schema_infer.conversion import convert

define = declarer(__name__)

_WHOLE_MATCH = integer(0)
_FIRST = integer(1)
# DuckDB gives no match's position, so the text before it is matched too. A search that starts further on is given
# the character before, which `^` and `\b` look at. The state `s` is the last match's position and the next start.
_FOUND = (
    "CASE WHEN s[2] = 1 THEN length(regexp_extract_all($0, '^((?s:.*?))(' || $1 || ')', {0})[1]) "
    "WHEN s[2] BETWEEN 2 AND length($0) + 1 "
    "THEN length(regexp_extract_all(substring($0, s[2] - 1), '^(?s:.)((?s:.*?))(' || $1 || ')', {0})[1]) END"
).format
_POSITION = (
    "CASE WHEN $0 IS NULL OR $1 IS NULL OR $2 IS NULL OR $3 IS NULL THEN NULL "
    "WHEN $2 > length($0) OR $3 > length($0) + 1 THEN -1 ELSE coalesce(list_reduce(range($3), "
    f"lambda s, n: [s[2] + {_FOUND(1)}, s[2] + {_FOUND(1)} + greatest({_FOUND(2)}, 1)], [0, $2])[1], -1) END"
)
_MATCHES = Template("regexp_matches($0, $1)", properties=Property.MATCHES)
_SURELY_SMALL = 2000


def _regex_call(
    name: str,
    sql: str,
    result: types.Type,
    value: Expr,
    pattern: Expr,
    *rest: Expr,
    properties: Property = Property.NONE,
) -> Expr:
    is_constant = isinstance(pattern, Literal)
    if isinstance(pattern, Literal) and isinstance(pattern.value, str):
        re2.check(pattern.value)
        pattern = text(re2.for_duckdb(pattern.value))
    return Call(
        name, (value, pattern, *rest), Template(sql, raises=not is_constant, properties=properties), type=result
    )


def _group(pattern: Expr, group: Expr) -> int:
    number: int = constant(group, "The group's number")
    if isinstance(pattern, Literal) and isinstance(pattern.value, str):
        count = len(re2.group_names(pattern.value))
        if not 0 <= number <= count:
            raise StatementError(f"The pattern has no group {number}; it has {count}.")
    return number


def matches_valid(value: Expr, pattern: str) -> Expr:
    """`regexp_like` for a pattern that is valid but for its size. To compile one takes longer than to plan its test."""
    if len(pattern) > _SURELY_SMALL:
        re2.check(pattern)
    return Call("regexp_like", (convert(value, types.VARCHAR), text(pattern)), _MATCHES, type=types.BOOLEAN)


def _like(value: Expr, pattern: Expr) -> Expr:
    return _regex_call("regexp_like", _MATCHES.sql, types.BOOLEAN, value, pattern, properties=_MATCHES.properties)


def _extract(value: Expr, pattern: Expr, group: Expr = _WHOLE_MATCH) -> Expr:
    # DuckDB's own regexp_extract gives '' for no match, and stops at group 9.
    sql = f"regexp_extract_all($0, $1, {_group(pattern, group)})[1]"
    return _regex_call("regexp_extract", sql, value.type, value, pattern, properties=Property.PIECE)


def _extract_all(value: Expr, pattern: Expr, group: Expr = _WHOLE_MATCH) -> Expr:
    sql = f"regexp_extract_all($0, $1, {_group(pattern, group)})"
    return _regex_call("regexp_extract_all", sql, types.array_of(value.type), value, pattern)


def _count(value: Expr, pattern: Expr) -> Expr:
    return _regex_call("regexp_count", "len(regexp_extract_all($0, $1))", types.BIGINT, value, pattern)


def _position(value: Expr, pattern: Expr, start: Expr = _FIRST, occurrence: Expr = _FIRST) -> Expr:
    if isinstance(pattern, Literal) and isinstance(pattern.value, str):
        # It is put in brackets, which an open \Q would quote.
        is_open = any(piece["quoted"] and not piece[0].endswith(r"\E") for piece in re2.pieces(pattern.value))
        if is_open:
            pattern = text(pattern.value + r"\E")
    found = _regex_call("regexp_position", _POSITION, types.BIGINT, value, pattern, start, occurrence)
    if start == occurrence == _FIRST:
        return found
    message = "'regexp_position needs a start and an occurrence above zero.'"
    return Call("$checked", (found, start, occurrence), Template("$0", "$1 < 1 OR $2 < 1", message), type=types.BIGINT)


def _split(value: Expr, pattern: Expr) -> Expr:
    # DuckDB's own split misplaces empty matches, so the matches are marked with code points that are no characters.
    sql = "string_split(regexp_replace($0, $1, $2, 'g'), $2)"
    return _regex_call("regexp_split", sql, types.array_of(value.type), value, pattern, text("\ufdd0\U0010ffff\ufdef"))


def _replace(value: Expr, pattern: Expr, replacement: Expr | None = None) -> Expr:
    def to_re2(piece: re.Match[str]) -> str:
        escaped, number, name = piece.groups()
        if escaped is not None:
            return escaped.replace("\\", "\\\\")
        if name is not None and name in (names := re2.group_names(constant(pattern, "A pattern with named groups"))):
            number = str(names.index(name) + 1)
        if number is None:
            raise StatementError(r"In a replacement, write $1 or ${name} for a group, \$ for $ and \\ for \.")
        if _group(pattern, integer(int(number))) > 9:
            raise StatementError("A replacement can use the first nine groups only.")
        return "\\" + number

    written = constant(replacement, "The replacement") if replacement else ""
    rewrite = re.sub(r"(?s)\\(.)|\$(\d)|\$\{(\w+)\}|[$\\]", to_re2, written)
    return _regex_call(
        "regexp_replace", "regexp_replace($0, $1, $2, 'g')", types.VARCHAR, value, pattern, text(rewrite)
    )


define("regexp_like", "Whether the pattern matches anywhere in the text.").rule("varchar, varchar -> boolean", _like)
(
    define("regexp_extract", "The first match, or one group of it. NULL if there is none.")
    .rule("S, varchar -> S", _extract)
    .rule("S, varchar, bigint -> S", _extract)
)
(
    define("regexp_extract_all", "Every match, or one group of each.")
    .rule("S, varchar -> array(S)", _extract_all)
    .rule("S, varchar, bigint -> array(S)", _extract_all)
)
(
    define("regexp_replace", "Replaces every match, or removes it. `$1` or `${name}` in the replacement is a group.")
    .rule("varchar, varchar -> varchar", _replace)
    .rule("varchar, varchar, varchar -> varchar", _replace)
)
define("regexp_split", "The pieces between matches.").rule("S, varchar -> array(S)", _split)
define("regexp_count", "The number of matches.").rule("varchar, varchar -> bigint", _count)
for _parameters in ("", ", bigint", ", bigint, bigint"):
    define("regexp_position", "The position of the first or nth match from a start, counted from 1, or -1.").rule(
        f"varchar, varchar{_parameters} -> bigint", _position
    )
