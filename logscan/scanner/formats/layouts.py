"""The detectors of line layouts. scanner/layouts/ reads and runs their definitions."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from functools import partial

from logscan.common.line_layout import SHIPPED, LineLayout
from logscan.scanner.formats import access
from logscan.scanner.formats.spec import Detector, Format, Head
from logscan.scanner.layouts.files import shipped
from logscan.scanner.layouts.fit import fits, trial_of


def own_first(layouts: Sequence[LineLayout], others: Mapping[str, Detector]) -> Mapping[str, Detector]:
    """The detectors of the user's layouts, and then the others. One of the user's replaces a shipped one's name."""
    if not layouts:
        return others
    own: dict[str, Detector] = {layout.name: partial(_detect, layout) for layout in layouts}
    return own | {name: detector for name, detector in others.items() if name not in own}


def wanted(own: tuple[LineLayout, ...], forced: Sequence[str]) -> tuple[LineLayout, ...]:
    """The layout that is forced, if one is, and with nothing forced the user's own."""
    if not forced:
        return own
    named = tuple(layout for layout in own if layout.name == forced[0])
    return named or ((shipped(forced[0]),) if forced[0] in SHIPPED else ())


def is_fit(layout: LineLayout, head: Head) -> bool:
    return _detect(layout, head, False) is not None


def matches_any(layout: LineLayout, head: Head) -> bool:
    return any(map(trial_of(layout).read, head.lines))


def _detect(layout: LineLayout, head: Head, forced: bool) -> Format | None:
    format: Format | None = Format("", "")
    if layout.extends == "combined":
        format = access.DETECTORS["combined"](head, forced)
    if not format or not (forced or fits(layout, head.lines_for_layouts, head.time_format)):
        return None
    if head.time_format:  # The user's option wins.
        layout = layout._replace(time_format="")
    return format._replace(name=layout.name, reader="layout", layout=layout)


def _detect_shipped(name: str, head: Head, forced: bool) -> Format | None:
    return _detect(shipped(name), head, forced)


ACCESS_DETECTORS: dict[str, Detector] = {
    name: partial(_detect_shipped, name) for name, base in SHIPPED.items() if base == "combined"
}
"""The shipped layouts that add to `combined`, and so are tried before it."""
TEXT_DETECTORS: dict[str, Detector] = {
    name: partial(_detect_shipped, name) for name, base in SHIPPED.items() if base != "combined"
}
"""The shipped layouts that add to `multiline` or `text`. Every other format is tried before."""
