"""What comes with a statement's text: the values of its parameters, and whether there is a list of terms."""

from __future__ import annotations

import contextlib
import re
from collections.abc import Iterator, Mapping
from contextvars import ContextVar
from dataclasses import dataclass, field
from datetime import UTC, date, datetime
from decimal import Decimal

from logscan.common.errors import Span, StatementError, did_you_mean

PLACEHOLDER = re.compile(r"\$[A-Za-z_][A-Za-z0-9_]*")
_MAX_NOTES = 3


class Uncast(str):
    """A value from the command line. Like a field's text, it takes its type from its use."""

    __slots__ = ()


Scalar = str | int | float | Decimal | bool | date | None
Value = Scalar | tuple[Scalar, ...]


@dataclass(frozen=True)
class Given:
    parameters: Mapping[str, Value] = field(default_factory=dict)
    has_terms: bool = False
    used: set[str] = field(default_factory=set)
    unbound: set[str] = field(default_factory=set)
    """The words like `$name` that a search took as text."""

    def is_placeholder(self, written: str) -> bool:
        """With no parameters, `$word` in a search is only a word."""
        if not PLACEHOLDER.fullmatch(written):
            return False
        if not self.parameters:
            self.unbound.add(str(written))
        return bool(self.parameters)

    def notes_on_unbound(self) -> tuple[str, ...]:
        return tuple(
            f"{word} has no --param, so it was taken as text. Add --param {word[1:]}=VALUE, or put it in double quotes."
            for word in sorted(self.unbound)[:_MAX_NOTES]
        )

    def value_of(self, placeholder: str, span: Span | None = None) -> Value:
        if (name := placeholder[1:]) not in self.parameters:
            hint = did_you_mean(name, self.parameters) or f" Give it with --param {name}=VALUE, or quote it as text."
            raise StatementError(f"The parameter {placeholder} has no value.{hint}", span)
        self.used.add(name)
        return self.parameters[name]

    def check_all_used(self) -> None:
        for name in sorted(self.parameters.keys() - self.used):
            raise StatementError(
                f"The statement does not use the parameter {name}. Write ${name} as a whole value, outside any "
                "quotes. In a shell, put the statement in single quotes."
            )


_current: ContextVar[Given | None] = ContextVar("given", default=None)


def given() -> Given:
    """What came with the statement that is being compiled."""
    return _current.get() or Given()


@contextlib.contextmanager
def compiling_with(what: Given) -> Iterator[None]:
    token = _current.set(what)
    try:
        yield
    finally:
        _current.reset(token)


def in_seconds(value: Scalar) -> Scalar:
    """A datetime as Unix seconds, which is how a search has times. Any other value stays."""
    if not isinstance(value, datetime):
        return value
    seconds = (value if value.tzinfo else value.replace(tzinfo=UTC)).timestamp()
    return seconds if value.microsecond else int(seconds)


def as_sought(value: Scalar) -> str:
    """A value as a search looks for it."""
    if value is None:
        raise StatementError("A search cannot look for None. Test it in a where stage.")
    if isinstance(value, bool):
        return str(value).lower()
    return value.isoformat() if isinstance(value, date) else str(value)
