"""Tells an object's format from its first bytes. The kernel has a reader for each.

A format is a payload inside zero or more envelopes, and its name is theirs from the outside in, as in `cri+logfmt`.
"""

from __future__ import annotations

import dataclasses
import functools
import os
from collections.abc import Mapping, Sequence
from pathlib import Path

from logscan.common.errors import UsageError, did_you_mean
from logscan.common.line_layout import SHIPPED, LineLayout
from logscan.scanner.formats import access, csv, envelopes, json, layouts, text
from logscan.scanner.formats.envelopes import ENVELOPES
from logscan.scanner.formats.spec import HEAD_BYTES, Detector, Format, Head
from logscan.scanner.layouts import files

__all__ = ["FORMATS", "HEAD_BYTES", "Format", "Head", "detect", "resolved_format"]

FORMATS: dict[str, Detector] = {
    "cloudtrail": json.cloudtrail,
    "azure": json.azure,
    "cloudwatch": envelopes.DETECTORS["cloudwatch"],
    "otlp": json.otlp,
    "docker": envelopes.DETECTORS["docker"],
    "json": json.plain,
    **envelopes.DETECTORS,
    **layouts.ACCESS_DETECTORS,
    **access.DETECTORS,
    "cef": text.cef,
    "leef": text.leef,
    "logfmt": text.logfmt,
    "csv": csv.comma_separated,
    "tsv": csv.tab_separated,
    **layouts.TEXT_DETECTORS,
    "multiline": text.multiline,
    "text": text.plain,
}
"""Each format's detector, in the order in which they are tried."""

_WHOLE_OBJECTS = frozenset("cloudtrail azure cloudwatch otlp w3c cloudfront zeek vpcflow csv tsv".split())
"""The formats that need a header or a wrapper, and so cannot be inside an envelope."""
_CONTAINERS = ("cloudwatch", "docker", "cri", "kubectl", "compose")
_MAX_ENVELOPES = 4
_STRAYS = tuple(filter(None, (FORMATS[name](Head(b"", ""), True) for name in ("combined", "logfmt", "cef"))))
"""The formats whose lines are read wherever they turn up, in the order of `Strays::Kind` in the kernel."""


def resolved_format(written: str | os.PathLike[str] | None) -> tuple[str | None, tuple[LineLayout, ...]]:
    """The name of the format that an option forces, if any, and those of the user's layouts that may be used."""
    own, taken = files.own_files(), FORMATS.keys() - SHIPPED
    if written is None:
        return None, tuple(files.read_layout(path, taken) for path in own.values())
    if not isinstance(written, str | os.PathLike) or "\0" in os.fspath(written):
        raise UsageError(f"The format must be a name or the path of a TOML file, not {written!r}.")
    outer, payload = _envelopes_of(os.fspath(written))
    last = payload.lower()
    if path := Path(files.anywhere(payload)) if files.is_path(payload) else own.get(last):
        layout = files.read_layout(path, taken)
        _check_layers(outer, layout.name)
        return "+".join([*outer, layout.name]), (layout,)
    *more, last = last.split("+")
    for part in (*more, last):
        if part not in FORMATS:
            names = list(dict.fromkeys([*own, *FORMATS]))
            raise UsageError(
                f"There is no format {part}.{did_you_mean(part, names)} There are: {', '.join(names)}. "
                "A layout of your own is a .toml file."
            )
    _check_layers([*outer, *more], last)
    # With envelopes alone, their payload is still to be detected.
    usable = tuple(files.read_layout(path, taken) for path in own.values()) if last in ENVELOPES else ()
    return "+".join([*outer, last]), usable


def _envelopes_of(written: str) -> tuple[list[str], str]:
    """The envelopes that a format's name starts with, and the rest, which may be a path."""
    outer, (first, plus, rest) = [], written.partition("+")
    while plus and first.lower() in ENVELOPES:
        outer.append(first.lower())
        written = rest
        first, plus, rest = written.partition("+")
    return outer, written


def _check_layers(outer: Sequence[str], last: str) -> None:
    if misplaced := [name for name in outer if name not in ENVELOPES]:
        raise UsageError(
            f"{misplaced[0]} is no envelope, so nothing can be inside it. There are: {', '.join(ENVELOPES)}."
        )
    if misplaced := [name for name in [*outer, last][1:] if name in _WHOLE_OBJECTS]:
        raise UsageError(f"{misplaced[0]} is a format of whole objects, so it cannot be inside an envelope.")
    if len(outer) > _MAX_ENVELOPES:
        raise UsageError(f"A format can have {_MAX_ENVELOPES} envelopes at most.")


def detect(head: Head, forced: str | None = None) -> Format:
    """The format of an object with this head.

    A forced one still takes particulars from it, such as a delimiter, or the payload if only envelopes are named.
    """
    if not (forced or head.layouts) and (format := json.records(head)):
        return format  # It is the first to be tried, and no colour code further on could change it.
    format = _layers(head.without_codes(), forced.split("+") if forced else [], ())
    return with_strays(format) if format.can_hold_text else format


def with_strays(format: Format) -> Format:
    return format._replace(strays=_STRAYS)


def _layers(head: Head, forced: Sequence[str], outer: tuple[str, ...]) -> Format:
    """The format of what is inside the `outer` envelopes."""
    others = _inside(outer) if outer else FORMATS
    detectors = layouts.own_first(head.layouts, others)
    if (head.layouts or forced) and (enveloped := _layout_in_envelope(head, forced, outer, others)):
        return enveloped
    is_forced = bool(forced)
    for name in forced[:1] or detectors:
        if not (format := detectors[name](head, is_forced)):
            continue
        if name not in ENVELOPES:
            return format
        inner = _layers(ENVELOPES[name].inside(head), forced[1:], (*outer, name))
        if inner == text.FREE and ENVELOPES[name].needs_structure and not forced:
            continue
        return _wrapped(inner, format)
    raise AssertionError("text fits any head")


def _wrapped(inner: Format, envelope: Format) -> Format:
    return inner._replace(
        name=envelope.name if inner == text.FREE else f"{envelope.name}+{inner.name}",
        envelopes=(envelope.name, *inner.envelopes),
        is_array=envelope.is_array,
    )


def _layout_in_envelope(
    head: Head, forced: Sequence[str], outer: tuple[str, ...], detectors: Mapping[str, Detector]
) -> Format | None:
    """The format, if a layout that is forced or the user's own is of what an envelope holds.

    Such a layout is tried first, and a loose one would take the envelope's words for its own first fields.
    """
    if not (wanted := layouts.wanted(head.layouts, forced)) or len(outer) >= _MAX_ENVELOPES:
        return None
    for name in (name for name in ENVELOPES if name in detectors):
        if not (envelope := detectors[name](head, False)):
            continue
        inside, deeper = dataclasses.replace(ENVELOPES[name].inside(head), layouts=wanted), (*outer, name)
        inner = _layers(inside, [], deeper)
        if layout := next((each for each in wanted if each.name == inner.name.rpartition("+")[2]), None):
            # A user may well write a layout for a whole line of syslog, but hardly for one of a container's.
            if layout.is_access_log or name in _CONTAINERS or not layouts.is_fit(layout, head):
                return _wrapped(inner, envelope)
        elif forced and not ENVELOPES[name].needs_structure and not layouts.matches_any(wanted[0], head):
            return _wrapped(_layers(inside, forced, deeper), envelope)
        if not ENVELOPES[name].needs_structure:
            return None
    return None


@functools.cache
def _inside(outer: tuple[str, ...]) -> dict[str, Detector]:
    """The detectors of what these envelopes may hold."""
    detectors = {name: detector for name, detector in FORMATS.items() if name not in _WHOLE_OBJECTS}
    detectors |= {"json": json.payload, "multiline": text.timed_payload, "text": text.free}
    unlikely = set(ENVELOPES) if len(outer) >= _MAX_ENVELOPES else {"syslog"} & set(outer)
    if outer[-1] not in ("compose", "kubectl"):
        unlikely.add("timestamps")
    if not ENVELOPES[outer[-1]].is_on_each_line:
        unlikely.add("multiline")  # The envelope already shows where events start.
    return detectors | {name: _only_if_forced(detectors[name]) for name in unlikely if name in detectors}


def _only_if_forced(detector: Detector) -> Detector:
    return lambda head, forced: detector(head, forced) if forced else None
