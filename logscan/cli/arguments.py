"""Splits a command's arguments into its sources and its statement."""

from __future__ import annotations

import glob
import itertools
import os
import re
from collections.abc import Callable, Sequence
from typing import Any, TypeVar

import click

from logscan.cli import shell
from logscan.cli.results import say

F = TypeVar("F", bound=Callable[..., Any])

_FILE = "logscan.statement_file"
_MAX_FILE_BYTES = 4_000_004
"""A statement at its limit, in the widest encoding."""
_BUCKET_URL = re.compile(r"(?i)(s3a?|gs|gcs|az|abfss?|oss)://\S+")
_PLAINLY_STATEMENT = re.compile(r"(?is)\s*(?:(?:select|with|search|--|/\*)\s|\(\s*select|index=[^/]*\Z|[^/]*\||.*\s\|)")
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
    sources = click.argument(
        "arguments", nargs=-1, required=not statement, metavar=metavar, shell_complete=shell.sources
    )
    file = click.option(
        "--file",
        metavar="FILE",
        expose_value=False,
        callback=lambda context, _, path: context.meta.update({_FILE: path}),
        help="Read the statement from this file, or - for standard input.",
    )
    return (lambda command: sources(file(command))) if statement else sources


def sources_and_statement(arguments: Sequence[str], default: str | None = None) -> tuple[str | list[str], str]:
    """The last argument is the statement, unless it is plainly a source. Then there must be a `default`."""
    context = click.get_current_context()
    path, terms, tables = context.meta.get(_FILE), context.params.get("terms"), context.params.get("tables") or {}
    may_have_none = bool(tables) or context.params.get("dialect") == "splunk"
    if not arguments and not (may_have_none and path is not None):
        raise click.UsageError("Missing argument 'SOURCE'.")
    if path is not None:
        if path == "-" and "-" in map(str, terms if isinstance(terms, list) else [terms]):
            raise click.UsageError("Standard input cannot be both --terms and --file.")
        return one_or_several(arguments), _statement_in(path, [*arguments, *itertools.chain(*tables.values())])
    if terms is not None:
        default = default or "*"
    *sources, last = arguments
    if not sources and _PLAINLY_STATEMENT.match(last) and not _exists(last):
        if may_have_none:
            return [], last
        raise click.UsageError("Missing argument 'SOURCE', which goes before the statement.")
    if sources and not _is_source(last, sources):
        if stray := next((word for word in sources[1:] if word.isalnum() and not _exists(word)), None):
            raise click.UsageError(f"There is no source {stray}. If it is part of the statement, put that in quotes.")
        if _exists(last):
            say(f"note: {last} was taken as the statement. To read it as a source, put a statement such as '*' last.")
        return one_or_several(sources), last
    if default is not None:
        return one_or_several(arguments), default
    if not sources:
        is_source = (
            _is_source(last, arguments) or _exists(last) or re.fullmatch(r"[^\s=:]*[/.]\S*|\w+://.*|[\w-]+", last)
        )
        raise click.UsageError(f"Missing argument '{'STATEMENT' if is_source else 'SOURCE'}'.")
    raise click.UsageError(
        f"The last argument must be the statement, but {last} looks like a source. "
        f"Add '*' for every event. To search for that text, write '\"{last}\"'."
    )


def _statement_in(path: str, sources: Sequence[str]) -> str:
    from logscan.common.text_files import decoded_text
    from logscan.language.comments import without_hash_lines

    if path == "-" and "-" in sources:
        raise click.UsageError("Standard input cannot be both the source and --file.")
    try:
        with click.open_file(path, "rb") as file:
            data = file.read(_MAX_FILE_BYTES + 1)
    except OSError as error:
        raise click.UsageError(f"Cannot read the statement from {path}: {error.strerror}.") from None
    if len(data) > _MAX_FILE_BYTES:
        raise click.UsageError(f"The statement in {path} is over the limit of 1 MB.")
    text = decoded_text(data, f"the statement file {path}").replace("\r\n", "\n").replace("\r", "\n")
    if not (statement := without_hash_lines(text).rstrip()):
        raise click.UsageError(f"There is no statement in {path}.")
    return statement


def one_or_several(sources: Sequence[str]) -> str | list[str]:
    from logscan.storage.local import is_standard_output

    for source in sources:
        if os.path.isfile(source) and is_standard_output(status := os.stat(source)):
            emptied = "" if status.st_size else " The shell has emptied it."
            raise click.UsageError(f"{source} is both a source and the output.{emptied} Write to another file.")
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
