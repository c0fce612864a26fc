"""What is known of the times in each few megabytes of an object."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from logscan.common.times import ALL_TIME, NANOS, Period
from logscan.scanner.row_blocks import Span
from logscan.storage import LogObject


class Stretch(NamedTuple):
    """The events that start in some raw bytes. It is stored as an array, in this order."""

    start: int
    end: int
    events: int
    untimed: int
    span: Span | None

    @property
    def size(self) -> int:
        return self.end - self.start


class Lesson(NamedTuple):
    """The stretches of an object, or of a range of its lines, that was read with no problem."""

    object: LogObject
    format: str
    is_whole: bool
    stretches: tuple[Stretch, ...]


def stretches_of(noted: Sequence[tuple[int, ...]], start: int, end: int) -> tuple[Stretch, ...]:
    """The stretches of a scanner's spans, which leave no gap from `start` to `end`."""
    stretches = []
    for number, (_, events, untimed, least, _, greatest, _) in enumerate(noted, 1):
        edge = noted[number][0] if number < len(noted) else end
        stretches.append(Stretch(start, edge, events, untimed, Span(least, greatest) if events > untimed else None))
        start = edge
    return tuple(stretches) or (Stretch(start, end, 0, 0, None),)


def is_outside(span: Span | None, period: Period) -> bool:
    """Whether no event is in the period, given the first and last second of their times."""
    if period == ALL_TIME or span is None:
        return period != ALL_TIME
    start, end = period
    return (start is not None and (span.greatest + 1) * NANOS <= start) or (
        end is not None and span.least * NANOS >= end
    )


def joined_span(spans: Iterable[Span | None]) -> Span | None:
    known = [span for span in spans if span]
    if not known:
        return None
    return Span(min(span.least for span in known), max(span.greatest for span in known))


def joined(stretches: Sequence[Stretch]) -> Stretch:
    """One stretch in place of several."""
    events, untimed = sum(each.events for each in stretches), sum(each.untimed for each in stretches)
    return Stretch(stretches[0].start, stretches[-1].end, events, untimed, joined_span(each.span for each in stretches))


def runs_of(stretches: Iterable[Stretch], most_bytes: int | None = None) -> Iterator[tuple[Stretch, ...]]:
    """Groups the stretches that follow one another with no gap. A group of several is within `most_bytes`."""
    run: list[Stretch] = []
    for stretch in stretches:
        is_too_long = bool(run) and most_bytes is not None and stretch.end - run[0].start > most_bytes
        if run and (stretch.start != run[-1].end or is_too_long):
            yield tuple(run)
            run = []
        run.append(stretch)
    if run:
        yield tuple(run)
