"""What one term of a search tests."""

from __future__ import annotations

import ipaddress
import re
from collections.abc import Sequence

from logscan.functions import call
from logscan.functions.comparison import compare, is_in
from logscan.functions.conditions import all_of, any_of
from logscan.functions.regex import matches_valid
from logscan.functions.splunk.values import as_number, as_text, for_any, is_number, is_set, like, sql
from logscan.functions.table import kernel_call
from logscan.plan import re2, types
from logscan.plan.expressions import TRUE, Expr, Field, Form, Literal, Sought, integer, text
from logscan.plan.properties import Property
from logscan.plan.search import RUN_IN_LINE, RUN_IN_WORD, Edge, Search, Term, can_seek
from logscan.plan.types import BOOLEAN, DOUBLE, VARCHAR
from logscan.schema_infer.conversion import convert

NUMBER = re.compile(r"[+-]?(?:\d+\.?\d*|\.\d+)(?:[eE][+-]?\d{1,2})?", re.ASCII)

_ROUNDING = 1e-12
"""A number's text is off by less than this share of it."""
_MAJOR = r"""\s\[\]<>(){}|!;,'"*&?+"""
_BREAKERS = _MAJOR + r"/:=@.\-$#%\\_"


class Verbatim(str):
    """A parameter's value, in which a star is only a star."""

    __slots__ = ()


def has_wildcard(written: str) -> bool:
    return "*" in written and not isinstance(written, Verbatim)


def keyword(raw: Expr, written: str, is_quoted: bool = True, minds_case: bool = False, is_whole: bool = False) -> Expr:
    """The test for whole tokens in the raw text, as written or with JSON's escapes undone.

    `is_whole` takes only major breakers.
    """
    if not (written.strip("*") if has_wildcard(written) else written):
        return TRUE
    breakers = _MAJOR if is_whole else _BREAKERS
    pieces = written.strip("*").split("*") if has_wildcard(written) else [written]
    pattern = (".*" if is_quoted else r"\S*").join(map(re2.escape, pieces))
    edge = Edge.MAJOR_BREAKER if is_whole else Edge.BREAKER
    start, end = (Edge.ANYWHERE if re.match(f"[{breakers}]", written[place]) else edge for place in (0, -1))
    if start != Edge.ANYWHERE:
        pattern = f"(?:^|[{breakers}]){pattern}"
    if end != Edge.ANYWHERE:
        pattern = f"{pattern}(?:[{breakers}]|$)"
    if not minds_case:
        pattern = f"(?i){pattern}"

    def test(one: Expr) -> Expr:
        line = as_text(one)
        has_escape = sql("$has_escape", "contains($0, $1)", line, text("\\"), type=BOOLEAN)
        unescaped = kernel_call("$unescaped", line, "json_unescaped", type=VARCHAR, properties=Property.UNESCAPED_PIECE)
        is_in_unescaped = all_of([has_escape, matches_valid(unescaped, pattern)])
        return any_of([matches_valid(line, pattern), is_in_unescaped])

    found, literals = for_any(raw, test), tuple(filter(None, pieces))
    term = Term(literals, (RUN_IN_LINE if is_quoted else RUN_IN_WORD) * (len(literals) - 1), start, end)
    if not types.is_text(raw.type) or not can_seek(term, not minds_case):
        return _labelled(found, written)
    sought = Sought(written, search=Search.of([(term,)], not minds_case, undoes_escapes=True), type=VARCHAR)
    return sql("$term", "$0", found, sought, raw, type=BOOLEAN, properties=Property.SAME | Property.AS_SOUGHT)


def equal_to_any(value: Expr, written: Sequence[str], minds_case: bool = False) -> Expr:
    """The test that a field equals one of the written values.

    Text is compared whole, in any case, with `*` for any run of characters. A subnet holds its addresses.
    """
    if any(has_wildcard(each) and not each.strip("*") for each in written):
        return is_set(value)
    plain = [each for each in written if not has_wildcard(each) and not _is_subnet(each)]
    minds_case |= all(each.lower() == each.upper() for each in written)

    def test(one: Expr) -> Expr:
        subject = convert(as_text(one), VARCHAR) if minds_case else call("lower", as_text(one))
        literals = [text(each if minds_case else each.lower()) for each in plain]
        tests = [compare("=", subject, *literals) if len(literals) == 1 else is_in(subject, literals)] if plain else []
        for each in filter(has_wildcard, written):
            pattern = re.sub(r"[%_\\]", r"\\\g<0>", each if minds_case else each.lower()).replace("*", "%")
            tests.append(like(subject, text(pattern), text("\\") if "\\" in pattern else None))
        return any_of(tests + [call("is_subnet_of", text(each), as_text(one)) for each in filter(_is_subnet, written)])

    found = for_any(value, test)
    if len(written) == len(plain) == 1 and isinstance(value, Field) and value.name and plain[0].isascii():
        # The last two are for an index to look up.
        return sql(
            "$term",
            "$0",
            found,
            text(f"{'.'.join(part.text for part in value.name)}={plain[0]}"),
            value,
            text(plain[0]),
            type=BOOLEAN,
            properties=Property.SAME | Property.HAS_TOKENS,
        )
    return found


def compared(operator: str, value: Expr, written: str) -> Expr:
    """A field's comparison with a written value: as numbers if both are, and otherwise as text."""

    def test(one: Expr) -> Expr:
        by_text = compare(operator, convert(as_text(one), VARCHAR), text(written))
        if not NUMBER.fullmatch(written):
            return by_text
        by_value = compare(operator, as_number(one), Literal(float(written), type=DOUBLE))
        return by_value if is_number(one) else call("coalesce", by_value, by_text)

    return for_any(value, test)


def near(value: Expr, written: Sequence[str]) -> list[Expr]:
    """Bounds on a number whose text is one of those written. Unlike a test of the text, they can make a time range.

    An offset's test is exact, so that it can be sought.
    """
    if isinstance(value, Field) and value.form == Form.POSITION:
        are_whole = all(re.fullmatch("[0-9]{1,18}", each) for each in written)
        return [is_in(value, [integer(int(each)) for each in written])] if are_whole else []
    if value.type != DOUBLE or not all(map(NUMBER.fullmatch, written)):
        return []
    least, most = min(map(float, written)), max(map(float, written))
    return [
        compare(">=", value, Literal(least - abs(least) * _ROUNDING, type=DOUBLE)),
        compare("<=", value, Literal(most + abs(most) * _ROUNDING, type=DOUBLE)),
    ]


def _labelled(test: Expr, label: str) -> Expr:
    return sql("$term", "$0", test, text(label), type=BOOLEAN, properties=Property.SAME)


def _is_subnet(written: str) -> bool:
    try:
        return bool(re.search(r"/\d+\Z", written) and ipaddress.ip_network(written, strict=False))
    except ValueError:
        return False
