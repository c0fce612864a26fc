"""The instructions that make fields, or events, out of a field's text."""

from __future__ import annotations

import dataclasses
from collections.abc import Sequence

from logscan.common.errors import StatementError
from logscan.functions import call
from logscan.functions.json import children, field_in, steps_to_one, to_json
from logscan.functions.table import kernel_call
from logscan.language.remainder import ABSENT, Merged
from logscan.language.spl.document import Document, Parse, Parsed, first_present
from logscan.language.spl.instructions import Arguments, Instruction, decoded
from logscan.plan import re2, types
from logscan.plan.edits import Pattern
from logscan.plan.expressions import (
    SYSTEM_FIELDS,
    Call,
    Column,
    Expr,
    FieldName,
    NamePart,
    Template,
    dotted,
    integer,
    text,
)
from logscan.plan.nodes import Unnest
from logscan.plan.properties import Property
from logscan.schema_infer.conversion import convert, each

_TEXTS = types.array_of(types.UNCAST)
_NAMES_AND_VALUES_AS_EVENT = (
    "('{' || array_to_string(list_transform(list_filter(list_zip($0, $1), lambda v: v[1] <> '' AND v[2] IS NOT NULL), "
    "lambda v: CAST(to_json($2 || v[1]) AS VARCHAR) || ':' || CAST(to_json(v[2]) AS VARCHAR)), ',') || '}')"
)


def _source(document: Document, arguments: Arguments) -> Expr:
    """The text that an instruction parses. A source that is not text leaves the event as it was."""
    value = document.resolve(arguments.fields[0][0])
    if types.is_text(value.type) or value.type == types.JSON:
        return convert(value, types.UNCAST)
    return ABSENT


def _overwrites(arguments: Arguments) -> bool:
    mode = arguments.options.get("mode", "overwrite").lower()
    if mode not in ("overwrite", "preserve"):
        raise StatementError("-mode must be 'overwrite' or 'preserve'.")
    return mode == "overwrite"


def _with_values(
    document: Document,
    arguments: Arguments,
    fields: Sequence[tuple[FieldName, Expr]],
    enclosing: Sequence[tuple[int, int]] = (),
) -> Document:
    """The document with the values that a parse gave.

    Where a new value meets an old field, NULL yields to the other, and an old one that is not text stays.
    """
    document, computed = document.computing((dotted(name), value) for name, value in fields)
    columns = tuple(column for column in computed if isinstance(column, Column))
    pairs = tuple((columns[outer], columns[inner]) for outer, inner in enclosing)
    document = document.noting_parse(Parse("values", _source(document, arguments), columns, enclosing=pairs))
    merged = []
    for (name, _), new in zip(fields, columns, strict=True):
        if types.is_text((old := document.resolve(name)).type):
            merged.append((name, first_present(new, old) if _overwrites(arguments) else first_present(old, new)))
    return document.setting(merged, is_untouched=True)


def _with_event(document: Document, arguments: Arguments, added: Expr, kind: str) -> Document:
    """The document with an event of parsed fields, whose names are not known in advance."""
    document, (column,) = document.computing([("parsed", added)])
    assert isinstance(column, Column)
    prefix = arguments.options.get("prefix", "")
    document = document.noting_parse(Parse(kind, _source(document, arguments), (column,), prefix))
    names = [(NamePart(named.name, exact=False),) for named in document.named]
    overwrite = _overwrites(arguments)
    remainder = Merged(document.remainder, Parsed(column, prefix), first_present, overwrite)
    named = []
    for name, old in zip(names, document.named, strict=True):
        if types.is_text(old.value.type) and old.name.lower().startswith(prefix.lower()):
            new = field_in(column, name)
            old = old._replace(value=first_present(new, old.value) if overwrite else first_present(old.value, new))
        named.append(old)
    hidden = [Pattern(name, "folded") for name in SYSTEM_FIELDS]
    return dataclasses.replace(
        dataclasses.replace(document, remainder=remainder).without(names, hidden), named=tuple(named)
    )


def _parse_json(document: Document, arguments: Arguments) -> Document:
    advice = "Make an event of each with expand-values -path, and then parse that."
    path, prefix = steps_to_one(arguments.options.get("path", "$"), advice), arguments.options.get("prefix", "")
    source, properties = _source(document, arguments), Property.UNESCAPED_PIECE | Property.REPUNCTUATED_PIECE
    added = kernel_call("parse-json", source, "json_fields", path, prefix, type=types.EVENT, properties=properties)
    return _with_event(document, arguments, added, "json")


def _parse_kv(document: Document, arguments: Arguments) -> Document:
    source = _source(document, arguments)
    if len(arguments.strings) != (1 if "regexp" in arguments.options else 2):
        raise StatementError("parse-kv takes a pair separator and a key-value separator, or -regexp and one pattern.")
    if "regexp" in arguments.options:
        names, values = (call("regexp_extract_all", source, text(arguments.strings[0]), integer(n)) for n in (1, 2))
    else:
        between, inside = (text(decoded(string)) for string in arguments.strings)
        if not (between.value and inside.value):
            raise StatementError("A separator cannot be empty.")
        pieces = call("split", source, between)
        name = Template("left($0, greatest(strpos($0, $1) - 1, 0))")
        value = Template("substring($0, strpos($0, $1) + length($1))")
        names = each(pieces, lambda piece: Call("$before", (piece, inside), name, type=types.UNCAST))
        values = each(pieces, lambda piece: Call("$after", (piece, inside), value, type=types.UNCAST))
    args = (names, values, text(arguments.options.get("prefix", "")), source)
    added = Call(
        "parse-kv", args, Template(_NAMES_AND_VALUES_AS_EVENT, properties=Property.PIECE_OF_LAST), type=types.EVENT
    )
    return _with_event(document, arguments, added, "pairs" if arguments.strings[-1] in ("=", ":") else "other pairs")


def _parse_regexp(document: Document, arguments: Arguments) -> Document:
    (pattern,) = arguments.strings
    re2.check(pattern)
    groups = re2.group_names(pattern)
    names = [(number, name) for number, name in enumerate(arguments.outputs, 1)]
    names = names or [(number, (NamePart(name, False),)) for number, name in enumerate(groups, 1) if name]
    if not names or len(names) > len(groups):
        raise StatementError(f"The pattern has {len(groups)} groups. Name each after `as`, or as (?P<name>…).")
    source = _source(document, arguments)
    fields = [(name, call("regexp_extract", source, text(pattern), integer(n))) for n, name in names]
    places = {number: place for place, (number, _) in enumerate(names)}
    enclosing = [(places[a], places[b]) for a, b in re2.enclosing_groups(pattern) if a in places and b in places]
    return _with_values(document, arguments, fields, enclosing)


def _parse_csv(document: Document, arguments: Arguments) -> Document:
    delimiter, quote = arguments.characters("delim", ","), arguments.characters("quote", '"')
    if not delimiter or len(quote.encode()) > 1:
        raise StatementError("-delim cannot be empty, and -quote is one ASCII character or none.")
    source = _source(document, arguments)
    values: Expr = kernel_call(
        "parse-csv", source, "delimited", delimiter, quote, type=_TEXTS, properties=Property.REPUNCTUATED_PIECE
    )
    if "strict" in arguments.options:
        values = Call(
            "$exactly",
            (values, integer(len(arguments.outputs))),
            Template("CASE WHEN len($0) = $1 THEN $0 END", properties=Property.PIECE),
            type=_TEXTS,
        )
    document, (column,) = document.computing([("values", values)])
    fields = [
        (name, Call("$nth", (column, integer(n)), Template("$0[$1]", properties=Property.PIECE), type=types.UNCAST))
        for n, name in enumerate(arguments.outputs, 1)
    ]
    return _with_values(document, arguments, fields)


def _expand_values(document: Document, arguments: Arguments) -> Document:
    value = document.resolve(arguments.fields[0][0])
    if not (value.type.elements or types.is_text(value.type) or value.type == types.JSON):
        return document
    source = convert(to_json(value) if value.type.elements else value, types.UNCAST)
    path = text(arguments.options.get("path", "$"))
    limit = arguments.options.get("limit", "")
    if limit and not (limit.isdecimal() and 0 < int(limit) < 10**9):
        raise StatementError("-limit must be a whole number above zero.")
    sql = (
        "list_transform(list_zip($0, $1), lambda v: CASE "
        "WHEN v[2] IS NOT NULL THEN '{' || CAST(to_json(v[2]) AS VARCHAR) || ':' || v[1] || '}' "
        """WHEN v[1] LIKE '"%' THEN logscan_text(v[1], '["json_scalars", []]') ELSE nullif(v[1], 'null') END)"""
    )
    if limit:
        sql += f"[:{limit}]"
    args = (children(source, path), children(source, path, keys=True))
    values = Call("expand-values", args, Template(sql, strict=False), type=_TEXTS)
    name = arguments.fields[0][0]
    (output,) = arguments.outputs or [name]
    element, position = Column(label=dotted(output), type=types.UNCAST), Column(type=types.BIGINT)
    document = dataclasses.replace(document, plan=Unnest(document.plan, ((element, values),), position, outer=True))
    document = document.noting_parse(Parse("elements", source, (element,)))

    def if_expanded(expanded: Expr, otherwise: Expr) -> Expr:
        """A value that depends on whether there was anything to expand. If not, the event passes on as it was."""
        return call("if", call("is null", position), otherwise, expanded)

    old = source if document.resolve(output) == value else document.resolve(output)
    fields = [(output, if_expanded(element, first_present(old) if types.is_text(old.type) else ABSENT))]
    if dotted(output).lower() != dotted(name).lower() and "keep" not in arguments.options:
        fields.append((name, if_expanded(ABSENT, source)))
    document, columns = document.computing((dotted(name), value) for name, value in fields)
    return document.setting([(name, column) for (name, _), column in zip(fields, columns, strict=True)])


INSTRUCTIONS = {
    "parse-json": Instruction("parse-json [-path='$.a'] [-prefix='p'] [-mode='preserve'] field", "f", _parse_json),
    "parse-kv": Instruction(
        "parse-kv [-prefix='p'] [-mode='preserve'] [-regexp] field, 'pair separator' or 'regex', 'key-value separator'",
        "fss?",
        _parse_kv,
    ),
    "parse-regexp": Instruction("parse-regexp [-mode='preserve'] field, 'regex' as name, …", "fso*", _parse_regexp),
    "parse-csv": Instruction(
        "parse-csv [-delim=','] [-quote='\"'] [-strict] [-mode='preserve'] field as name, …", "fo+", _parse_csv
    ),
    "expand-values": Instruction(
        "expand-values [-path='$.a'] [-limit=n] [-keep] field [as name]", "fo?", _expand_values
    ),
}
