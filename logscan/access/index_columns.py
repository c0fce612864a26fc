"""An index block's values for the fields that a query names."""

from __future__ import annotations

import functools

import pyarrow as pa
import pyarrow.compute as pc

from logscan.access.index_use import IndexUse
from logscan.access.narrowing import Filter, decoded, taken
from logscan.catalog import sidecar
from logscan.catalog.index_folder import IndexFolder
from logscan.catalog.sidecar import IndexBlock, Sidecar, Sieve
from logscan.plan.expressions import Field, FieldName, Form, dotted
from logscan.scanner import strings
from logscan.scanner.columns import from_texts
from logscan.scanner.pieces import ReadContext


class NeedsRawBytes(Exception):
    """An earlier index cannot tell the block's arrays from strings that look like them."""


class IndexColumns:
    """The columns of one index block. Each is read when it is first wanted."""

    def __init__(self, folder: IndexFolder, of: Sidecar, use: IndexUse, part: IndexBlock, context: ReadContext) -> None:
        self.events = part.events
        """How many events the values are of."""
        self._folder = folder
        self._sidecar = of
        self._use = use
        self._part = part
        self._context = context
        self._rows: pa.Array | None = None
        self._columns: dict[int, pa.Array] = {}
        self._values: dict[Field, pa.Array] = {}
        self._tokens: bytes | None = None

    def tokens(self) -> bytes:
        self._tokens = self._tokens or self._read(sidecar.TOKENS)[0].as_py()
        return self._tokens or b""

    def sift(self, by: Filter) -> bool:
        """Tries a filter on its column as it is stored, and says if it could. Values are then of the events left."""
        column = self._use.column_of(by.field)
        if column is None or self._columns or self._part.has_variants or self._use.is_settled(by.field):
            return False
        if not (spelling := self._spelling(by.field, column)):
            return False
        found = self._folder.sifted(self._sidecar, self._part, column, Sieve(by.byte_filter, bool(by.elements)))
        if found is None:
            return False
        self._context.diagnostics.met_spellings(dotted(by.field.name), [spelling])
        self._rows, self._columns[column] = found
        self.events = len(found.rows)
        return True

    def values(self, field: Field) -> pa.Array:
        if self._use.traits and self._use.is_settled(field):
            if field.name:
                return from_texts(field, pa.nulls(self.events, strings.TEXT))
            self._context.diagnostics.met_formats([self._use.traits.format])
            return pa.repeat(pa.scalar(self._use.traits.format, strings.TEXT), self.events)
        if field not in self._values:
            column = self._use.column_of(field)
            assert column is not None
            read = self._elements if field.form == Form.ELEMENTS else self._named
            self._values[field] = read(field, column) if field.name else self._column(column)
        return self._values[field]

    def has_arrays(self, field: Field) -> bool:
        """Whether any value of the field looks like an array with elements."""
        column = self._use.column_of(field)
        assert column is not None
        return self._part.has_variants or _elements_of(self._column(column)) is not None

    def _read(self, column: int) -> pa.Array:
        return self._folder.column(self._sidecar, self._part, column)

    def _column(self, column: int) -> pa.Array:
        if column not in self._columns:
            whole = self._read(column)
            self._columns[column] = whole if self._rows is None else taken(whole, self._rows)
        return self._columns[column]

    def _spelling(self, field: Field, column: int) -> str | None:
        """How the block's events usually spell the column's name, if the field means that."""
        usual = self._part.spellings[column - sidecar.FIRST_FIELD]
        return usual if usual and _means(field.name, usual) else None

    def _elements(self, field: Field, column: int) -> pa.Array:
        """They follow from the field's text, but in the events that were kept as variants."""
        found = _elements_of(self._column(column))
        if found is not None and not self._use.knows_arrays:
            raise NeedsRawBytes
        values = pa.nulls(self.events, strings.TEXT) if found is None else found
        if self._part.has_variants:
            variants = decoded(self._column(sidecar.VARIANT))
            values = pc.if_else(variants.is_valid(), strings.variant_values(variants, field.name, True)[0], values)
        if values.null_count < len(values):
            self._context.diagnostics.met_spellings(field.noted_name, [dotted(field.name)])
        return values

    def _named(self, field: Field, column: int) -> pa.Array:
        usual = self._spelling(field, column)
        texts = self._column(column) if usual else pa.nulls(self.events, strings.TEXT)
        spellings = {usual} if usual else set()
        if self._part.has_variants:
            variants = decoded(self._column(sidecar.VARIANT))
            others, other_spellings = strings.variant_values(variants, field.name)
            texts, spellings = pc.if_else(variants.is_valid(), others, decoded(texts)), spellings | other_spellings
        values = from_texts(field, texts)
        self._context.diagnostics.offer_values(dotted(field.name), texts)
        self._context.diagnostics.met_spellings(dotted(field.name), spellings)
        if field.form == Form.NUMBER:
            self._context.statistics.not_numbers[dotted(field.name)] += values.null_count - texts.null_count
        return values


@functools.lru_cache(maxsize=1024)
def _means(name: FieldName, spelling: str) -> bool:
    return all(part.text == spelt or not part.exact for part, spelt in zip(name, spelling.split("."), strict=False))


def _elements_of(texts: pa.Array) -> pa.Array | None:
    """The elements of the texts that look like arrays, if there are any."""
    is_coded = isinstance(texts, pa.DictionaryArray)
    if not pc.any(pc.starts_with(distinct := texts.dictionary if is_coded else texts, "[")).as_py():
        return None
    found = strings.elements(distinct)
    if found.null_count == len(found):
        return None
    return found.take(texts.indices) if is_coded else found
