"""The cost report as one HTML page, which loads nothing and runs no script."""

from __future__ import annotations

import base64
import hashlib
from collections.abc import Iterator, Mapping, Sequence
from datetime import date, timedelta
from decimal import Decimal
from html import escape
from pathlib import Path
from typing import Any

from logscan.common.sizes import size
from logscan.common.terminal import defang
from logscan.cost.spending import PERIODS
from logscan.prices.money import Money

MAX_ROWS = 25
MAX_DAYS = 90
RARER_VOLUMES = {"bytes_materialised": "read to show", "bytes_written": "written"}
"""A table has these columns only if it has something to put in them."""

Row = Mapping[str, Any]

_VOLUMES = {
    "bytes_scanned": "Read",
    "bytes_saved_by_index": "Saved by indexes",
    "bytes_saved_by_cache": "Saved by caches",
}
_AMOUNTS = {"cost": "Spent", "saved_by_index": "Saved by indexes", "saved_by_cache": "Saved by caches"}
_NOTES = {"field": "A query counts in full for each field that it names.", "statement": "Literals are not recorded."}


def style() -> str:
    return Path(__file__).with_name("page.css").read_text(encoding="utf-8")


def style_source() -> str:
    """What a content security policy needs in order to allow the page's style."""
    return f"'sha256-{base64.b64encode(hashlib.sha256(style().encode()).digest()).decode()}'"


def page_of(rows: Sequence[Row]) -> str:
    groups = {by: [row for row in rows if row["by"] == by] for by in dict.fromkeys(row["by"] for row in rows)}
    days = [row["key"] for row in groups.get("day", ())]
    period = ""
    if days:
        period = days[0] if days[0] == days[-1] else f"{days[0]} to {days[-1]}"
    sections = "".join(piece for by, found in groups.items() for piece in _section(by, found))
    return (
        '<!doctype html>\n<html lang="en"><head><meta charset="utf-8">'
        f"""<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src {style_source()}">"""
        '<meta name="viewport" content="width=device-width, initial-scale=1">'
        f"<title>logscan cost report</title><style>{style()}</style></head>\n"
        f"<body><header><h1>Cost report</h1><p>{period}</p></header>\n"
        f"{sections or '<p>The ledger has no queries in this period.</p>'}</body></html>\n"
    )


def _section(by: str, rows: Sequence[Row]) -> Iterator[str]:
    if by == "total":
        yield from map(_cards, rows)
        return
    yield f"<section><h2>By {by}</h2>"
    if by == "day":
        yield f'<div class="charts">{_chart("Raw bytes", rows, _VOLUMES)}'
        for currency in dict.fromkeys(row["currency"] for row in rows if any(row[key] for key in _AMOUNTS)):
            yield _chart(f"Cost in {currency}", [row for row in rows if row["currency"] == currency], _AMOUNTS)
        yield "</div>"
    shown = rows[::-1][:MAX_ROWS] if by in PERIODS else rows[:MAX_ROWS]
    rest = ""
    if len(rows) > len(shown):
        rest = f" {len(rows) - len(shown):,} more rows are in the CSV and JSON lines forms."
    yield f'{_table(by, shown)}<p class="note">{_NOTES.get(by, "")}{rest}</p></section>\n'


def _cards(total: Row) -> str:
    commands = f"{total['queries']:,} queries, {total['other_commands']:,} other commands"
    cards = [
        ("Spent", _shown(total, "cost"), f"{total['requests']:,} requests, {size(total['bytes_fetched'])} fetched"),
        ("Scanned", size(total["bytes_scanned"]), f"{commands}, {total['unfinished']:,} unfinished"),
        ("Saved by indexes", _shown(total, "saved_by_index"), f"{size(total['bytes_saved_by_index'])} not read"),
        ("Saved by caches", _shown(total, "saved_by_cache"), f"{size(total['bytes_saved_by_cache'])} not read"),
    ]
    if total["bytes_materialised"]:
        cards.insert(2, ("Read to show events", size(total["bytes_materialised"]), "that indexes found"))
    return (
        '<dl class="cards">'
        + "".join(f"<div><dt>{a}</dt><dd>{b}</dd><dd>{c}</dd></div>" for a, b, c in cards)
        + "</dl>\n"
    )


def _chart(title: str, rows: Sequence[Row], series: Mapping[str, str]) -> str:
    """Stacked columns for the latest days, with the quiet ones left empty."""
    last = date.fromisoformat(rows[-1]["key"])
    count = min(MAX_DAYS, max(7, (last - date.fromisoformat(rows[0]["key"])).days + 1))
    days = {str(last - timedelta(ago)): dict.fromkeys(series, 0) for ago in reversed(range(count))}
    for row in rows:
        if row["key"] in days:
            for key in series:
                days[row["key"]][key] += _length(row, key)
    top, unit, rects = max(sum(values.values()) for values in days.values()) or 1, rows[0], []
    for number, (day, values) in enumerate(days.items()):
        y = 100.0
        for kind, (key, value) in enumerate(values.items()):
            height = float(100 * value / top)
            y -= height
            rects.append(
                f'<rect class="s{kind}" x="{number + 0.12}" y="{y:.2f}" width="0.76" height="{height:.2f}">'
                f"<title>{day}, {series[key].lower()}: {_shown({**unit, key: value}, key)}</title></rect>"
            )
    legend = "".join(f'<span><i class="s{kind}"></i>{label}</span>' for kind, label in enumerate(series.values()))
    first = next(iter(series))
    return (
        f"<figure><figcaption><b>{title}</b>{legend}</figcaption>"
        f'<p class="top">{_shown({**unit, first: top}, first)}</p>'
        f'<svg class="columns" viewBox="0 0 {count} 100" preserveAspectRatio="none" role="img" '
        f'aria-label="{title} by day">'
        f'{"".join(rects)}</svg><p class="axis"><span>{next(iter(days))}</span><span>{last}</span></p></figure>'
    )


def _table(by: str, rows: Sequence[Row]) -> str:
    top = max(sum(_length(row, key) for key in _VOLUMES) for row in rows) or 1
    rarer = {key: title.capitalize() for key, title in RARER_VOLUMES.items() if any(row[key] for row in rows)}
    headings = [by.capitalize(), "Raw bytes", "Queries", "Scanned", *rarer.values()]
    headings += ["Cost", "Saved by indexes", "Saved by caches"]
    lines = ["<tr>" + "".join(f"<th>{heading}</th>" for heading in headings) + "</tr>"]
    for row in rows:
        x, rects = 0.0, ""
        for kind, key in enumerate(_VOLUMES):
            width = 100 * _length(row, key) / top
            rects += f'<rect class="s{kind}" x="{x:.2f}" width="{width:.2f}" height="1"/>'
            x += width
        cells = [
            f"<code>{escape(defang(row['key']))}</code>",
            f'<svg class="bar" viewBox="0 0 100 1" preserveAspectRatio="none" aria-hidden="true">{rects}</svg>',
            f"{row['queries']:,}",
            *(size(row[key]) for key in ("bytes_scanned", *rarer)),
            _shown(row, "cost"),
            *(saving(row, shortcut) for shortcut in ("index", "cache")),
        ]
        labelled = (f'<td data-label="{heading}">{cell}</td>' for heading, cell in zip(headings, cells, strict=True))
        lines.append(f"<tr>{''.join(labelled)}</tr>")
    return f'<div class="scroll"><table>{"".join(lines)}</table></div>'


def _length(row: Row, key: str) -> Any:
    """A figure's part of a bar. What was read to show events goes with what was scanned."""
    return max(0, row[key]) + (row["bytes_materialised"] if key == "bytes_scanned" else 0)


def saving(row: Row, by: str) -> str:
    keys = (f"bytes_saved_by_{by}", f"saved_by_{by}")
    return " · ".join(_shown(row, key) for key in keys if row[key]) or "-"


def _shown(row: Row, key: str) -> str:
    return size(row[key]) if key.startswith("bytes") else escape(str(Money(Decimal(row[key]), row["currency"])))
