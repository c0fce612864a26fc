"""A request's parameters, checked, and a result's rows, within a limit."""

from __future__ import annotations

import io
import json
import re
from collections.abc import Mapping
from typing import IO, Any, cast

import pyarrow as pa
import pyarrow.compute as pc
from starlette.requests import Request

import logscan
from logscan.common.errors import UsageError
from logscan.common.sizes import size
from logscan.console.errors import HttpError
from logscan.scanner import strings

_ASK_FOR_LESS = "Ask for fewer rows or fields."


class Parameters:
    """A request's query string or JSON body. A value of the wrong type is a UsageError."""

    def __init__(self, values: Mapping[str, Any]) -> None:
        self._values = {name: value for name, value in values.items() if value not in (None, "")}

    @staticmethod
    async def of(request: Request) -> Parameters:
        if request.method != "POST":
            return Parameters(request.query_params)
        try:
            values = json.loads(await request.body())
        except (ValueError, RecursionError):
            values = None
        if not isinstance(values, dict):
            raise HttpError(400, "PostBodyInvalid", "The request's body must be a JSON object.")
        return Parameters(values)

    def text(self, name: str, default: str = "") -> str:
        if not isinstance(value := self._values.get(name, default), str):
            raise UsageError(f"{name} must be text.")
        return value

    def texts(self, name: str) -> list[str]:
        if not (isinstance(values := self._values.get(name), list) and all(isinstance(each, str) for each in values)):
            raise UsageError(f"{name} must be a list of texts.")
        return values

    def number(self, name: str, default: int | None = None) -> int:
        if not re.fullmatch(r"[0-9]{1,18}", written := str(self._values.get(name, default))):
            raise UsageError(f"{name} must be a whole number that is not negative.")
        return int(written)

    def flag(self, name: str, default: bool = False) -> bool:
        if (written := str(self._values.get(name, default)).lower()) not in ("true", "false"):
            raise UsageError(f"{name} must be true or false.")
        return written == "true"


class _LimitedFile(io.RawIOBase):
    """A file that refuses to grow past a limit. Closing it leaves the file beneath open."""

    def __init__(self, file: IO[bytes], limit: int, advice: str) -> None:
        self._file = file
        self._limit = limit
        self._advice = advice

    def writable(self) -> bool:
        return True

    def tell(self) -> int:
        return self._file.tell()

    def write(self, data: Any) -> int:
        if self.tell() + len(data) > self._limit:
            raise HttpError(400, "ResultTooLarge", f"The result is over {size(self._limit)}. {self._advice}")
        return self._file.write(data)


class _Tail(io.RawIOBase):
    """A file that counts its lines, and keeps only the last few."""

    def __init__(self, lines: int) -> None:
        self._lines = lines
        self.count = 0
        self.kept = b""

    def writable(self) -> bool:
        return True

    def write(self, data: Any) -> int:
        self.count += (chunk := bytes(data)).count(b"\n")
        # After the last newline comes a line that has not ended, if only an empty one.
        self.kept = b"\n".join((self.kept + chunk).rsplit(b"\n", self._lines + 1)[-self._lines - 1 :])
        return len(chunk)


class _Head(io.RawIOBase):
    """A file that keeps what is written to it only until that is past a limit."""

    def __init__(self, limit: int) -> None:
        self._limit = limit
        self.kept = io.BytesIO()

    def writable(self) -> bool:
        return True

    def write(self, data: Any) -> int:
        if self.kept.tell() <= self._limit:
            self.kept.write(data)
        return len(data)


def write_within(limit: int, advice: str, result: logscan.Result, file: IO[bytes], format: str) -> None:
    result.write(cast(IO[bytes], _LimitedFile(file, limit, advice)), format)


def json_lines(result: logscan.Result, limit: int) -> pa.Array:
    write_within(limit, _ASK_FOR_LESS, result, file := io.BytesIO(), "jsonl")
    return _lines_in(file)


def all_or_first_json_lines(result: logscan.Result, lines: int, limit: int) -> tuple[pa.Array, bool]:
    """A result's rows or, if they are past the limit, only so many of them, and whether they were cut."""
    result.write(cast(IO[bytes], head := _Head(limit)), "jsonl")
    if head.kept.tell() <= limit:
        return _lines_in(head.kept), False
    whole = head.kept.getvalue()
    first = whole[: len(whole) - len(rest[0])] if (rest := whole.split(b"\n", lines)[lines:]) else whole
    _LimitedFile(file := io.BytesIO(), limit, _ASK_FOR_LESS).write(first)
    return _lines_in(file), True


def last_json_lines(result: logscan.Result, lines: int, limit: int) -> tuple[pa.Array, int]:
    """A result's last rows, and the number of all its rows."""
    result.write(cast(IO[bytes], tail := _Tail(lines)), "jsonl")
    _LimitedFile(file := io.BytesIO(), limit, _ASK_FOR_LESS).write(tail.kept)
    return _lines_in(file), tail.count


def _lines_in(file: io.BytesIO) -> pa.Array:
    return pc.split_pattern(pa.array([file.getvalue()], strings.TEXT), "\n").flatten()[:-1]


def with_text_values(lines: pa.Array) -> pa.Array:
    """The JSON lines with every value as a string, so that no number loses digits. NULLs are left out."""
    return strings.json_fields(lines, [], "")
