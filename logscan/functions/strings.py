"""Text"""

from __future__ import annotations

import unicodedata
from dataclasses import replace

from logscan.common.errors import StatementError
from logscan.functions.table import call, declarer, kernel_call
from logscan.plan.expressions import Call, Expr, Literal, Template, text
from logscan.plan.properties import Property
from logscan.plan.types import BOOLEAN, VARCHAR

define = declarer(__name__)

MAX_PADDED_LENGTH = 1_000_000
LIKE = Property.LIKE | Property.LITERALLY

# Java's whitespace, which has no non-breaking spaces.
_SPACE_CODES = [*range(9, 14), *range(28, 33), 0x1680, *range(0x2000, 0x2007), *range(0x2008, 0x200B), 0x2028, 0x2029]
_SPACES = f"decode(unhex('{''.join(map(chr, [*_SPACE_CODES, 0x205F, 0x3000])).encode().hex()}'))"
# DuckDB takes positions of up to 32 bits, and no text here is longer.
_CLAMPED = "least({}, 2147483647)".format
_REVERSED = "array_to_string(list_reverse(regexp_extract_all({}, '(?s).')), '')".format
_SUBSTR = "CASE WHEN $1 = 0 OR $1 < -length($0){} THEN left($0, 0 * $1{}) ELSE substring($0, {}) END".format


def _pattern(message: Expr) -> Expr:
    made = kernel_call("pattern", message, "templates", type=VARCHAR)
    return replace(made, template=replace(made.template, costly=True))


def _like_with_escape(value: Expr, pattern: Expr, escape: Expr) -> Expr:
    assert isinstance(escape, Literal)
    if not (isinstance(escape.value, str) and len(escape.value) == 1 and escape.value.isascii()):
        raise StatementError("The escape of a like pattern must be one ASCII character.")
    template = Template("($0 LIKE $1 ESCAPE $2)", raises=True, properties=LIKE)
    return Call("like", (value, pattern, escape), template, type=BOOLEAN)


def like_in_any_case(value: Expr, pattern: Expr, *escape: Expr) -> Expr:
    """`ilike`. A constant pattern stays one, so that it still gives a byte filter."""
    if any(isinstance(each, Literal) and str(each.value).isalpha() for each in escape):
        raise StatementError("The escape of an ilike pattern cannot be a letter.")
    # Python and DuckDB agree on the lower case of ASCII, and of letters that are no capitals.
    if isinstance(pattern, Literal) and isinstance(written := pattern.value, str) and _has_only_ascii_capitals(written):
        return call("like", call("lower", value), text(written.lower()), *escape)
    return call("like", call("lower", value), call("lower", pattern), *escape)


def _has_only_ascii_capitals(written: str) -> bool:
    return all(letter.isascii() or unicodedata.category(letter) in ("Ll", "Lo") for letter in written)


def _concat(*parts: Expr) -> Expr:
    # DuckDB's concat skips NULLs, and a long chain of || would overflow its stack.
    sql = " || ".join(f"${index}" for index in range(len(parts)))
    if len(parts) <= 16:
        return Call("concat", parts, Template(f"({sql})"), type=VARCHAR)
    return _concat(*(_concat(*parts[start : start + 16]) for start in range(0, len(parts), 16)))


(
    define("like")
    .sql("varchar, varchar -> boolean", "($0 LIKE $1)", properties=LIKE)
    .rule("varchar, varchar, varchar -> boolean", _like_with_escape)
)
define("length", "The number of characters, or of bytes.").sql(
    "varchar -> bigint", "length($0)", properties=Property.LENGTH
).sql("varbinary -> bigint", "octet_length($0)", properties=Property.LENGTH)
define("lower", "In lower case.").sql("varchar -> varchar", "lower($0)", properties=Property.RECASED)
# Java leaves ß alone, where DuckDB makes it the capital ẞ.
define("upper", "In upper case.").sql(
    "varchar -> varchar",
    "CASE WHEN contains($0, 'ß') THEN array_to_string(list_transform(string_split($0, 'ß'), lambda v: upper(v)), 'ß') "
    "ELSE upper($0) END",
    properties=Property.RECASED,
)
for _name, _where in (("trim", "both ends"), ("ltrim", "the start"), ("rtrim", "the end")):
    (
        define(_name, f"Removes white space, or the given characters, from {_where}.")
        .sql("varchar -> varchar", f"{_name}($0, {_SPACES})", properties=Property.PIECE)
        .sql("varchar, varchar -> varchar", f"{_name}($0, $1)", properties=Property.PIECE)
    )
define("concat", "Joins texts, or arrays, as `||` does. NULL if any is NULL.").rule(
    "varchar... -> varchar", _concat
).sql("array(T), array(T) -> array(T)", "($0 || $1)")
(
    define("substr", "The characters from a position, counted from 1 or, if negative, from the end; up to a length.")
    .sql("varchar, bigint -> varchar", _SUBSTR(" OR $1 IS NULL", "", _CLAMPED("$1")), properties=Property.PIECE)
    .sql(
        "varchar, bigint, bigint -> varchar",
        _SUBSTR(" OR $2 <= 0 OR $1 IS NULL OR $2 IS NULL", " * $2", f"{_CLAMPED('$1')}, {_CLAMPED('$2')}"),
        properties=Property.PIECE,
    )
    .alias("substring")
)
(
    define("replace", "Replaces every occurrence of a text, or removes it.")
    .sql("varchar, varchar -> varchar", "replace($0, $1, '')")
    .sql(
        "varchar, varchar, varchar -> varchar",
        "CASE WHEN $1 = '' THEN $2 || "
        "array_to_string(list_transform(regexp_extract_all($0, '(?s).'), lambda v: v || $2), '') "
        "ELSE replace($0, $1, $2) END",
    )
)
define("strpos", "The position of the first occurrence, counted from 1, or 0.").sql(
    "varchar, varchar -> bigint", "strpos($0, $1)", properties=Property.CONTAINS
)
define("starts_with", "Whether the text starts with the other.").sql(
    "varchar, varchar -> boolean", "starts_with($0, $1)", properties=Property.CONTAINS
)
(
    define("split", "The pieces between delimiters. With a limit, the last piece holds the rest.")
    .sql(
        "S, varchar -> array(S)",
        "string_split($0, $1)",
        fails_if="$1 = ''",
        message="'The delimiter of split cannot be empty.'",
        properties=Property.PIECE,
    )
    .sql(
        "S, varchar, bigint -> array(S)",
        "CASE WHEN len(string_split($0, $1)) > $2 "
        "THEN list_append(string_split($0, $1)[:$2 - 1], "
        "substring(array_to_string(list_transform(string_split($0, $1)[$2:], lambda v: $1 || v), ''), length($1) + 1)) "
        "WHEN $1 IS NOT NULL AND $2 IS NOT NULL THEN string_split($0, $1) END",
        fails_if="$1 = '' OR $2 <= 0",
        message="'split needs a delimiter that is not empty and a limit above zero.'",
        properties=Property.PIECE,
    )
)
define("split_part", "One piece between delimiters, counted from 1. NULL past the last.").sql(
    "S, varchar, bigint -> S",
    "CASE WHEN $1 = '' THEN nullif(substring($0, least($2, 2147483647) + 0 * $2, 1), '') "
    "WHEN $1 IS NOT NULL THEN string_split($0, $1)[$2] END",
    fails_if="$2 <= 0",
    message="'The index of split_part must be above zero.'",
    properties=Property.PIECE,
)
define("ends_with", "Whether the text ends with the other.").sql("varchar, varchar -> boolean", "ends_with($0, $1)")
# DuckDB's reverse keeps a letter with its accents, where Trino's turns code points around.
define("reverse", "The characters, or an array's elements, in reverse order.").sql(
    "varchar -> varchar", _REVERSED("$0")
).sql("array(T) -> array(T)", "list_reverse($0)")
for _name, _where in (("lpad", "start"), ("rpad", "end")):
    define(_name, f"Pads at the {_where} to a length, or cuts to it.").sql(
        "varchar, bigint, varchar -> varchar",
        f"{_name}($0, CAST($1 AS INTEGER), $2)",
        fails_if=f"$1 NOT BETWEEN 0 AND {MAX_PADDED_LENGTH} OR $2 = ''",
        message=f"'{_name} needs a length from 0 to {MAX_PADDED_LENGTH:,} and a padding that is not empty.'",
    )
define("chr", "The character with this code point.").sql(
    "bigint -> varchar",
    "chr(CAST($0 AS INTEGER))",
    fails_if="$0 NOT BETWEEN 0 AND 1114111 OR $0 BETWEEN 55296 AND 57343",
    message="'There is no character with the code point ' || $0 || '.'",
)
define("codepoint", "The code point of the first character.").sql(
    "varchar -> bigint", "CAST(nullif(unicode($0), -1) AS BIGINT)"
)
define("levenshtein_distance", "The fewest insertions, deletions and replacements between two texts.").sql(
    "varchar, varchar -> bigint", "levenshtein($0, $1)"
)
define("concat_ws", "Joins the texts that are not NULL, with the first between them.").sql(
    "varchar, varchar... -> varchar", "concat_ws($*)", strict=False
)
define("strrpos", "The position of the last occurrence, counted from 1, or 0.").sql(
    "varchar, varchar -> bigint",
    "coalesce(length($0) - length($1) + 2 - "
    f"nullif(strpos({_REVERSED('$0')}, {_REVERSED('$1')}), 0), 0 * length($0 || $1))",
)
define("translate", "Replaces each character of the second text by the third's at that position, or removes it.").sql(
    "varchar, varchar, varchar -> varchar", "translate($0, $1, $2)"
)
define("pattern", "A message's [template](patterns.md#templates): its first line, with `<*>` for what varies.").rule(
    "varchar -> varchar", _pattern
)
