"""What was asked, in the form in which a report keeps it as evidence."""

from __future__ import annotations

import os
from collections.abc import Mapping, Sequence
from typing import Any

from logscan.api.options import READING_OPTIONS
from logscan.common.report import Question
from logscan.common.times import Period, iso_time
from logscan.storage import without_secrets

_SHAPING = (
    *READING_OPTIONS,
    *"dialect offset lines reverse by_time context before after tables lookups terms params".split(),
)
"""The options, besides the range, that can change an answer's rows."""
_MAX_LISTED = 100


def question_of(
    command: str, statement: str | None, sources: Sequence[str], period: Period, options: Mapping[str, Any]
) -> Question:
    told = {name for name, value in options.items() if value or (name, value) == ("lines", 0)}
    return Question(
        command=command,
        statement=statement,
        sources=list(sources),
        start=None if period.start is None else iso_time(period.start),
        end=None if period.end is None else iso_time(period.end),
        options={name: _as_json(options[name]) for name in _SHAPING if name in told},
    )


def _as_json(value: Any) -> Any:
    if isinstance(value, Mapping):
        return {str(key): _as_json(each) for key, each in value.items()}
    if isinstance(value, list | tuple | set | frozenset):
        return f"({len(value):,} values)" if len(value) > _MAX_LISTED else list(map(_as_json, value))
    if value is None or isinstance(value, int):
        return value
    return without_secrets(os.fspath(value) if isinstance(value, os.PathLike) else str(value))
