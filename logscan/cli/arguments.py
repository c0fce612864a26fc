"""Splits a command's arguments into its sources and its statement."""

from __future__ import annotations

import glob
import os
import re
from collections.abc import Callable, Sequence
from typing import Any, TypeVar

import click

from logscan.cli import shell
from logscan.cli.results import say

F = TypeVar("F", bound=Callable[..., Any])

_BUCKET_URL = re.compile(r"(?i)(s3a?|gs|gcs|az|abfss?|oss)://\S+")
_OFTEN_SOUGHT = re.compile(r"[\w-]+|/[\w-]*/?|/(?:etc|bin|usr|proc)/.*")
"""Words and paths that are searched for, and that a file may have as its name by chance."""


class OneSourceCommand(click.Command):
    """A command that works on one source, and says why it refuses what a shell makes of a glob."""

    allow_extra_args = True

    def invoke(self, context: click.Context) -> Any:
        if context.args:
            raise click.UsageError(
                f"{context.command_path} takes one source, not a list. Give a folder, or a glob in quotes.", context
            )
        return super().invoke(context)


def with_sources(statement: str = "STATEMENT") -> Callable[[F], F]:
    """A decorator that gives a command `arguments`. The usage line shows `statement` after the sources."""
    metavar = f"SOURCE... {statement}".strip()
    return click.argument("arguments", nargs=-1, required=True, metavar=metavar, shell_complete=shell.sources)


def sources_and_statement(arguments: Sequence[str], default: str | None = None) -> tuple[str | list[str], str]:
    """The last argument is the statement, unless it is plainly a source. Then there must be a `default`."""
    *sources, last = arguments
    if sources and not _is_source(last, sources):
        if stray := next((word for word in sources[1:] if word.isalnum() and not _exists(word)), None):
            raise click.UsageError(f"There is no source {stray}. If it is part of the statement, put that in quotes.")
        if _exists(last):
            say(f"note: {last} was taken as the statement. To read it as a source, put a statement such as '*' last.")
        return one_or_several(sources), last
    if default is not None:
        return one_or_several(arguments), default
    if not sources:
        raise click.UsageError("Missing argument 'STATEMENT'.")
    raise click.UsageError(
        f"The last argument must be the statement, but {last} looks like a source. "
        f"Add '*' for every event. To search for that text, write '\"{last}\"'."
    )


def one_or_several(sources: Sequence[str]) -> str | list[str]:
    return sources[0] if len(sources) == 1 else list(sources)


def _is_source(word: str, before: Sequence[str]) -> bool:
    if word == "-" or _BUCKET_URL.fullmatch(word):
        return True
    if _exists(word):
        # After several sources it is most likely the last that a shell's glob matched.
        return len(before) > 1 or not _OFTEN_SOUGHT.fullmatch(word)
    if not re.fullmatch(r"[^\s|\"']+/[^\s|\"']*", word):
        return False
    folder = os.path.dirname(word.rstrip("/"))
    if folder.strip("/") and folder == os.path.dirname(before[-1].rstrip("/")):
        return True
    start = re.split(r"[*?\[{]", word)[0]
    is_pattern = start != word and "/" in start.lstrip("/") and not _OFTEN_SOUGHT.fullmatch(start)
    return is_pattern and any(glob.iglob(re.sub(r"\{[^}]*\}.*", "*", word)))


def _exists(word: str) -> bool:
    from logscan.catalog import stores

    return os.path.lexists(word) or word.lower() in stores.names()
