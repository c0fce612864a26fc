"""Typed expressions. Build calls with `logscan.functions.call`, which checks and converts their arguments."""

from __future__ import annotations

import enum
import itertools
import re
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, NamedTuple

from logscan.common.errors import StatementError
from logscan.plan import types
from logscan.plan.properties import COUNTS, Property
from logscan.plan.search import Search
from logscan.plan.tree import Tree, substitute, walk
from logscan.plan.types import Type

if TYPE_CHECKING:
    from logscan.plan.nodes import Plan

MAX_EXPRESSION_SIZE = 250_000
"""The most calls in an expression. `between` and `case x when` repeat an operand, and nesting multiplies it."""

_ids = itertools.count()


def new_id() -> int:
    return next(_ids)


class NamePart(NamedTuple):
    text: str
    exact: bool
    """Whether ASCII letter case must match."""
    is_athena: bool = False
    """Whether it also matches what `plan.athena_names` says, such as `-` for `_`."""


FieldName = tuple[NamePart, ...]
MAX_NAME_PARTS = 40


DEFAULT_FIELDS = ("index", "source", "sourcetype")
"""The fields that Splunk gives every event, unless it has its own."""


def dotted(name: FieldName) -> str:
    return ".".join([part.text for part in name])


IN_ARRAYS = "[]"


def without_brackets(written: str) -> str:
    """The name that a search's `a[*].b` or `a[].b` stands for."""
    return re.sub(r'(?<=[^."])(?:\[\*?\]){1,8}(?=\.|"?$)', "", written)


def in_arrays(name: FieldName) -> str:
    """The name under which diagnostics note that a field was met in arrays."""
    return dotted(name) + IN_ARRAYS


OBJECT_BITS = 52
"""The low bits of a BLOCK number the objects of a source, and the others number the sources."""


class Form(enum.Enum):
    """What the scanner makes of an event for one column."""

    TEXT = "text"
    NUMBER = "number"
    """The field read as a number. Values that are not numbers are counted in the report."""
    NUMBER_IF_ANY = "number if any"
    """The field read as a number where other text is expected too, as in sorting, and so is not counted."""
    MEMBER = "member"
    ELEMENTS = "elements"
    """The values that the name has in arrays, joined as the kernel's elements.h says. NULL if there are none."""
    UNNESTED = "unnested"
    """The field read as an array of objects: an array for each of the Field's `members`, and one for the report."""
    LINE = "line"
    PLAIN_LINE = "plain line"
    """LINE without its colour codes and runs of NULs."""
    WORDS = "words"
    """The text in which search terms are looked for."""
    IN_WORDS = "in words"
    """1 if WORDS passes the Field's `search`, and otherwise 0."""
    IN_LINE = "in line"
    """The same for PLAIN_LINE."""
    TERMS = "terms"
    """Those of the scan's terms that WORDS has, a line for each. NULL if there are none."""
    TIME = "time"
    NANOS = "nanos"
    LEVEL = "level"
    """The event's level, as one of six words."""
    LEVEL_HINT = "level hint"
    """LEVEL, but empty text where EVENT alone gives that, which spares a walk if EVENT is walked anyway."""
    MESSAGE = "message"
    """The event's message, under any of the usual names, or else its line."""
    OUTLINE = "outline"
    """What an event with no message is about, as in `GET /orders/<*> 200`. NULL for any other."""
    EVENT = "event"
    TEXT_FIELDS = "text fields"
    """An object of the level and pairs in a text event, less the names that EVENT has. NULL if there are none."""
    SOURCE = "source"
    FORMAT = "format"
    """The name of the format that the event was first read in."""
    BLOCK = "block"
    POSITION = "position"
    """The event's position in its block. With BLOCK, it makes the event's ordinal."""
    SERIAL = "serial"
    """A number that differs by one between two rows of a block only if no event lies between them."""
    CANDIDATE = "candidate"
    """NULL if the event is a row only because it may be context."""
    RECORD = "record"
    """The event as a row block stores it. This and the rest are for ingest and indexes, and are in no plan."""
    ALL_WORDS = "all words"
    """WORDS, and the values of fields where those are not the same."""
    VARIANT = "variant"
    """NULL, unless the event spells a requested name unlike the first of its batch. Then, what decides its value."""
    HAS_TEXT_FIELDS = "has text fields"
    """NULL, unless Splunk's way of reading may find more fields in the event."""


MADE_FROM_TEXT = (Form.NUMBER, Form.NUMBER_IF_ANY, Form.UNNESTED)
"""The forms that follow from a field's text, so that a cache or an index of that can give them."""

SEARCHED_FORMS = {Form.IN_WORDS: Form.WORDS, Form.IN_LINE: Form.PLAIN_LINE}
"""The text that each form of a search looks in."""

LEVEL_FIELD = "__level__"
PATTERN_FIELD = "__pattern__"
CONTEXT_FIELD, GROUP_FIELD = "__context__", "__group__"
SYSTEM_FIELDS = {
    LEVEL_FIELD: Form.LEVEL,
    "__line__": Form.LINE,
    "__offset__": Form.POSITION,
    "__source__": Form.SOURCE,
    "__time__": Form.TIME,
    "__time_ns_part__": Form.NANOS,
}


_FORM_TYPES = {
    Form.TEXT: types.UNCAST,
    Form.NUMBER: types.NUMBER,
    Form.NUMBER_IF_ANY: types.NUMBER,
    Form.MEMBER: types.MEMBER,
    Form.ELEMENTS: types.VARCHAR,
    Form.UNNESTED: types.array_of(types.array_of(types.UNCAST)),
    Form.LINE: types.UNCAST,
    Form.PLAIN_LINE: types.UNCAST,
    Form.WORDS: types.VARCHAR,
    Form.IN_WORDS: types.BIGINT,
    Form.IN_LINE: types.BIGINT,
    Form.TERMS: types.VARCHAR,
    Form.TIME: types.BIGINT,
    Form.NANOS: types.BIGINT,
    Form.LEVEL: types.VARCHAR,
    Form.LEVEL_HINT: types.VARCHAR,
    Form.MESSAGE: types.VARCHAR,
    Form.OUTLINE: types.VARCHAR,
    Form.EVENT: types.EVENT,
    Form.TEXT_FIELDS: types.EVENT,
    Form.SOURCE: types.VARCHAR,
    Form.FORMAT: types.VARCHAR,
    Form.HAS_TEXT_FIELDS: types.BIGINT,
    Form.BLOCK: types.BIGINT,
    Form.POSITION: types.BIGINT,
    Form.SERIAL: types.BIGINT,
    Form.CANDIDATE: types.BIGINT,
    Form.RECORD: types.VARCHAR,
    Form.ALL_WORDS: types.VARCHAR,
    Form.VARIANT: types.VARCHAR,
}


@dataclass(frozen=True)
class Template:
    """How DuckDB computes a call. `$0`, `$1`, … are its arguments, `$*` all of them, and `$T` its type.

    A template never holds text from a statement: that comes as an argument.
    """

    sql: str
    fails_if: str = ""
    """A condition under which the call is an error."""
    message: str = ""
    """SQL for the error's text. With no `fails_if`, the error is `sql` giving NULL when `$0` is not NULL."""
    raises: bool = False
    """Whether DuckDB itself can raise an error in `sql`."""
    strict: bool = True
    """Whether a NULL argument always gives NULL."""
    volatile: bool = False
    costly: bool = False
    """Whether it is worth the readers' computing it for an aggregate, side by side."""
    properties: Property = field(default=Property.NONE, compare=False)


@dataclass(frozen=True)
class Expr(Tree):
    type: Type = field(kw_only=True)


@dataclass(frozen=True)
class Literal(Expr):
    value: str | int | float | bool | None


@dataclass(frozen=True)
class LongInteger(Literal):
    """The double for an integer that it may not hold exactly. It keeps its digits, since it may be an id."""

    digits: str = field(kw_only=True)


@dataclass(frozen=True)
class Sought(Literal):
    """A text that stands for a search. No pass over a tree goes into what it holds."""

    search: Search = field(kw_only=True)
    subject: Expr | None = field(default=None, compare=False, repr=False, kw_only=True)
    written: Expr | None = field(default=None, compare=False, repr=False, kw_only=True)
    """The tests of `subject` that the search has replaced."""


@dataclass(frozen=True)
class Field(Expr):
    """A value that scan number `scan` takes from each event. It is visible up to the next aggregate or union."""

    scan: int
    form: Form
    name: FieldName = ()
    members: tuple[FieldName, ...] = ()
    search: Search | None = field(default=None, kw_only=True)
    sieve: tuple[tuple[tuple[str, bool], ...], ...] = field(default=(), kw_only=True)
    """Clauses as in a byte filter. An UNNESTED array may lack those of its objects that fail one."""
    type: Type = field(init=False)

    def __post_init__(self) -> None:
        object.__setattr__(self, "type", _FORM_TYPES[self.form])

    @property
    def searched(self) -> Field:
        """The text that its search looks in, or itself if it has none."""
        return Field(self.scan, SEARCHED_FORMS[self.form]) if self.search else self

    @property
    def noted_name(self) -> str:
        """The name under which diagnostics have its spellings."""
        return in_arrays(self.name) if self.form == Form.ELEMENTS else dotted(self.name)


@dataclass(frozen=True)
class Column(Expr):
    """A value that some plan node computes. Ids are unique, so no scope is needed to tell columns apart."""

    id: int = field(default_factory=new_id)
    label: str = field(default="", compare=False)
    """Its name in the statement, for `explain`."""
    text_fields_id: int | None = field(default=None, compare=False, kw_only=True)
    """If it holds whole events, the column beside it that has their levels and pairs."""


Reference = Field | Column


@dataclass(frozen=True)
class Parameter(Expr):
    id: int


@dataclass(frozen=True)
class Lambda(Expr):
    """A function that is passed to a call. Its type is its body's."""

    parameters: tuple[Parameter, ...]
    body: Expr


@dataclass(frozen=True)
class Call(Expr):
    """A call of a scalar function. `name` is for showing it, and `template` has its meaning and properties."""

    name: str
    args: tuple[Expr, ...]
    template: Template
    place: int | None = field(default=None, compare=False, repr=False, kw_only=True)
    """Where a division's `/` is in the statement."""
    size: int = field(init=False, compare=False, repr=False)

    def __post_init__(self) -> None:
        object.__setattr__(self, "size", 1 + sum(getattr(arg, "size", 0) for arg in self.args))
        if self.size > MAX_EXPRESSION_SIZE:
            raise StatementError("This expression is too complex. Compute its inner parts in a subquery.")

    def has(self, wanted: Property) -> bool:
        return wanted in self.template.properties


@dataclass(frozen=True)
class SortKey(Tree):
    value: Expr
    descending: bool = False
    nulls_first: bool = False

    @property
    def direction(self) -> str:
        return f"{'DESC' if self.descending else 'ASC'} NULLS {'FIRST' if self.nulls_first else 'LAST'}"


@dataclass(frozen=True)
class AggregateCall(Expr):
    """One aggregate or window function. `template` is its name and bracket with `$*` last, as in `sum($*)`."""

    name: str
    args: tuple[Expr, ...]
    template: Template
    distinct: bool = False
    filter: Expr | None = None
    order: tuple[SortKey, ...] = ()
    order_matters: bool = False
    """Whether the result depends on the order of its input, so that the planner must complete `order`."""

    def has(self, wanted: Property) -> bool:
        return wanted in self.template.properties


class Frame(NamedTuple):
    unit: str
    start: str
    end: str
    """The last row of the frame. Bounds are spelt as in SQL: `2 PRECEDING`, `CURRENT ROW`."""


@dataclass(frozen=True)
class WindowCall(Expr):
    function: AggregateCall
    partition: tuple[Expr, ...]
    order: tuple[SortKey, ...]
    frame: Frame | None = None
    ignore_nulls: bool = False
    by_position: bool = False
    """Whether rows that tie in `order` get different results, so that the planner must break the ties."""


@dataclass(frozen=True)
class Subquery(Expr):
    """The one `value` in `plan`; whether `member` is among its values; or, with neither, whether it has rows."""

    plan: Plan
    value: Expr | None = None
    member: Expr | None = None


NULL = Literal(None, type=types.UNKNOWN)
TRUE = Literal(True, type=types.BOOLEAN)
FALSE = Literal(False, type=types.BOOLEAN)


def text(value: str) -> Literal:
    return Literal(value, type=types.VARCHAR)


def integer(value: int) -> Literal:
    return Literal(value, type=types.BIGINT)


def references(tree: Tree) -> list[Reference]:
    """The fields and columns that `tree` mentions, each once, in order."""
    return list(dict.fromkeys(node for node in walk(tree) if isinstance(node, Reference)))


def as_written(search: Call) -> Expr:
    """The tests that a call with the property SEARCHES has replaced."""
    subject, sought = search.args
    assert isinstance(sought, Sought) and sought.written
    if (subject := subject.searched if isinstance(subject, Field) else subject) == sought.subject:
        return sought.written
    return substitute(sought.written, lambda node: subject if node == sought.subject else None)


def can_fail(expr: Expr) -> bool:
    match expr:
        case Call() if expr.has(Property.CATCHES_ERRORS):
            return False
        case Call(_, args, template):
            return template.raises or bool(template.message) or any(map(can_fail, args))
        case Lambda(_, body):
            return can_fail(body)
    return isinstance(expr, Subquery)


def adds_to_report(expr: Tree) -> bool:
    """Whether the report counts some of its values, which would differ if it ran for other rows, or twice."""
    return any(isinstance(node, Call) and node.template.properties & COUNTS for node in walk(expr))


def is_volatile(expr: Tree) -> bool:
    return any(isinstance(node, Call) and node.template.volatile for node in walk(expr))
