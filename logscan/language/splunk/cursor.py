"""Reads a search from left to right. What a quote or a bracket means depends on the command, so there is no lexer."""

from __future__ import annotations

import contextlib
import re
from collections.abc import Collection, Iterator

from logscan.common.errors import Span, StatementError, did_you_mean
from logscan.language.shape import tidied
from logscan.language.splunk.masks import Masks
from logscan.language.syntax import MAX_NESTING

QUOTED = r'"(?:\\.|[^"\\])*"'
NAME = r"""(?:[^\s,|"\[\]()=]|\((?:[^()"|]|\([^()"|]*\))*\))+"""
"""The pattern for a field's name, which may have brackets in it, as `avg(ms)` does."""

_NOT_CODE = re.compile(rf"({QUOTED})|```.*?```|`[^`\n]*`", re.DOTALL)
_SPACE = re.compile(r"\s*")
_TRUTHS = {
    **dict.fromkeys(["t", "true", "1", "y", "yes"], True),
    **dict.fromkeys(["f", "false", "0", "n", "no"], False),
}
_SHOWN_OPTIONS = ("field", "input", "output", "type", "mode", "span")
_NAMING_OPTIONS = ("field", "input", "output", "value")


def unquoted(written: str, is_term: bool = False) -> str:
    """The text inside quotes, with escaped quotes and backslashes undone.

    Any other backslash stays, for a regular expression. So does that of `\\|`, but in a term or plain string.
    """
    is_quoted = written.startswith('"')
    escape = r'\\(["\\])' if is_quoted and not is_term else r'\\(["\\|])'
    return re.sub(escape, r"\1", written[1:-1] if is_quoted else written)


class Cursor:
    def __init__(self, text: str, masks: Masks | None = None) -> None:
        self.text = _NOT_CODE.sub(_blanked, text)
        self.masks = masks or Masks()
        self.position = 0
        self.span: Span = (0, 0)
        """The span of what was last taken."""
        self.options: dict[str, str] = {}
        self._allowed: Collection[str] = ()
        self._literals: dict[int, int] = {}
        self._depth = 0

    def peek(self, pattern: str) -> re.Match[str] | None:
        self.position = _SPACE.match(self.text, self.position).end()  # type: ignore[union-attr]
        return re.compile(pattern, re.DOTALL).match(self.text, self.position)

    def take(self, pattern: str) -> re.Match[str] | None:
        if match := self.peek(pattern):
            self.position, self.span = match.end(), match.span()
        return match

    def expect(self, pattern: str, what: str) -> re.Match[str]:
        if match := self.take(pattern):
            return match
        raise self.unexpected(what)

    def literal(self, pattern: str) -> re.Match[str] | None:
        """Takes what the ledger must not keep."""
        if match := self.take(pattern):
            self._literals[match.start()] = match.end()
        return match

    def string(self, what: str) -> str:
        if match := self.literal(QUOTED) or self.literal(r'(?:\\.|[^\s|"\]])+'):
            return unquoted(match[0])
        raise self.unexpected(what)

    def keyword(self, *words: str) -> str:
        match = self.take(_any_word(words))
        return match[0].lower() if match else ""

    def name(self) -> str:
        written = self.expect(rf"{QUOTED}|'[^'|]+'(?![^\s,|\])])|{NAME}", "a field's name")[0]
        name = written[1:-1] if len(written) > 2 and written[0] == written[-1] == "'" else unquoted(written)
        if not name:
            raise self.error("A field's name cannot be empty.")
        return self.masks.unmasked_glob(name)

    def names(self, *until: str) -> list[str]:
        """Reads names with commas or spaces between them, and options anywhere."""
        found = []
        while self.has_more(*until):
            found.append(self.name())
        return list(dict.fromkeys(found))

    def has_more(self, *until: str) -> bool:
        """Moves past commas and options, and says whether anything but these words comes before the command's end."""
        while self.take(",") or self._option():
            pass
        return not (self.at_end() or self.peek(r"\[") or (until and self.peek(_any_word(until))))

    def at_end(self) -> bool:
        return bool(self.peek(r"[|\]]|\Z"))

    @contextlib.contextmanager
    def command(self, options: Collection[str]) -> Iterator[None]:
        outer = self.options, self._allowed
        self.options, self._allowed = {}, options
        yield
        self.options, self._allowed = outer

    @contextlib.contextmanager
    def nested(self) -> Iterator[None]:
        if self._depth == MAX_NESTING:
            raise self.error(f"The statement is nested past {MAX_NESTING} levels.")
        self._depth += 1
        yield
        self._depth -= 1

    def flag(self, option: str, default: bool) -> bool:
        if (written := self.options.get(option)) is not None and written.lower() not in _TRUTHS:
            raise StatementError(f"{option} must be true or false, not {written[:40]}.")
        return default if written is None else _TRUTHS[written.lower()]

    def count(self, option: str, default: int) -> int:
        if not re.fullmatch(r"\d{1,15}", written := self.options.get(option, str(default)), re.ASCII):
            raise StatementError(f"{option} must be a whole number, not {written[:40]}.")
        return int(written)

    def leading_count(self, default: int) -> int:
        """Reads a count, written as a bare number or as `limit`."""
        number = self.has_more() and self.literal(r"[0-9]{1,15}(?![^\s,|\]])")
        self.has_more()
        return int(number[0]) if number else self.count("limit", default)

    def error(self, reason: str) -> StatementError:
        return StatementError(reason, self.span)

    def unexpected(self, wanted: str) -> StatementError:
        found = self.peek(r"\w{1,40}|.")
        if found and found[0] == '"' and not self.peek(QUOTED):
            return StatementError("This string has no closing quote.", found.span())
        place = found.span() if found else (len(self.text.rstrip()), len(self.text.rstrip()) + 1)
        return StatementError(f"Expected {wanted}, {f'not {found[0]}' if found else 'but the search ends'}.", place)

    def shape(self) -> str:
        pieces, position = [], 0
        for start, end in sorted(self._literals.items()):
            pieces += [self.text[position:start], "?"] if start >= position else []
            position = max(position, end)
        return tidied("".join([*pieces, self.text[position:]]))

    def _option(self) -> bool:
        if not (match := self.take(r"([A-Za-z_]\w*)\s*=")):
            return False
        name = match[1].lower()
        if name not in self._allowed:
            hint = did_you_mean(name, self._allowed)
            if self._allowed and not hint:
                hint = f" It has: {', '.join(self._allowed)}."
            raise StatementError(f"The option {match[1]} is not supported here.{hint}", match.span(1))
        take = self.take if name in _SHOWN_OPTIONS else self.literal
        start, value = self.position, take(QUOTED)
        if self.peek(r"(?i:eval)?\(") and not value:
            self._skip_brackets()
            self._literals[start] = self.position
            self.options[name] = self.text[start : self.position].strip()
        elif value := value or take(r'(?:\\.|[^\s|"\],]|,(?=[\s|]|\Z)(?<==,)|,(?=\S))+'):
            written = unquoted(value[0])
            self.options[name] = self.masks.unmasked(written) if name in _NAMING_OPTIONS else written
        else:
            raise self.unexpected(f"a value for {name}")
        return True

    def _skip_brackets(self) -> None:
        self.take(r"\w*\(")
        depth = 1
        while depth:
            piece = self.expect(rf'{QUOTED}|[^"()]+|[()]', "a closing bracket")[0]
            if piece == "(":
                depth += 1
            elif piece == ")":
                depth -= 1


def _any_word(words: Collection[str]) -> str:
    return rf"""(?i:{"|".join(words)})(?=[\s("'|\]]|\Z)"""


def _blanked(match: re.Match[str]) -> str:
    """A string as it is, or spaces in place of a comment, so that errors keep their places."""
    if not (match[1] or match[0].startswith("```")):
        raise StatementError(f"Macros are not supported. Write out what {match[0][:40]} stands for.", match.span())
    return match[1] or " " * len(match[0])
