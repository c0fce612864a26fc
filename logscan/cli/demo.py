"""`logscan demo`: made-up logs of a small shop, and a few questions about them."""

from __future__ import annotations

import shlex
from pathlib import Path

import click

from logscan.cli.demo_logs import write_logs
from logscan.cli.results import errors_as_messages
from logscan.common.errors import UsageError

_MARKER = ".logscan-demo"
"""An empty folder that says its parent is the demo's. A file would be read as a log."""
_BY_PAGE = "select split_part(Uri, '/', 2) as page, count(*) as errors where Status >= 500 group by 1 order by 2 desc"
_INCIDENT = ("--from", "2026-01-05T03:00", "--to", "+30m")


def show(folder: Path, commands: click.Group) -> None:
    with errors_as_messages():
        _claim(folder)
        count = write_logs(folder)
    click.echo(
        f"Wrote {count:,} made-up events of five services to {folder}, in five formats. They are safe to delete."
    )
    access, every = str(folder / "access"), str(folder)
    for question, name, *arguments in (
        ("When did requests fail?", "histogram", access, "Status>=500", "--interval", "30m"),
        ("On which pages?", "query", access, _BY_PAGE),
        (
            "What did the services say that was new?",
            "patterns",
            every,
            "not Uri:*",
            *_INCIDENT,
            "--compare",
            "1h",
            "--lines",
            "8",
        ),
        ("In what order?", "query", every, "stock-sync or rebuilding or statement", "--by-time"),
    ):
        click.secho(f"\n# {question}", bold=True)
        words = (f'"{word}"' if "'" in word else shlex.quote(word) for word in arguments)
        click.echo(f"$ logscan {name} {' '.join(words)}")
        command = commands.commands[name]
        with command.make_context(name, ["-o", "table", *arguments]) as context:
            command.invoke(context)


def _claim(folder: Path) -> None:
    if not (folder / _MARKER).is_dir() and folder.exists() and any(folder.iterdir()):
        raise UsageError(f"{folder} already has other files in it. Name a new or empty folder.")
    (folder / _MARKER).mkdir(parents=True, exist_ok=True)
