"""Feeds raw bytes to the kernel, counts them, and takes the rows."""

from __future__ import annotations

import time
from collections.abc import Callable, Generator, Iterator
from functools import partial

import pyarrow as pa

from logscan.common.channel import Cancelled
from logscan.common.report import Problem
from logscan.common.signals import IDLE
from logscan.common.statistics import Misfit
from logscan.plan.expressions import Form, dotted
from logscan.scanner import _kernel, columns, row_blocks, strings
from logscan.scanner.event_time import notes_on_zones
from logscan.scanner.formats import Format
from logscan.scanner.formats.envelopes import ENVELOPES
from logscan.scanner.pieces import Grant, Observation, Piece, Pieces, ReadContext, Selection, T
from logscan.scanner.read_ahead import ReadAhead
from logscan.scanner.request import ScanRequest
from logscan.scanner.row_blocks import Segment, Times
from logscan.scanner.splits import Split
from logscan.scanner.term_sets import term_set
from logscan.storage import OverBudget, Unreadable
from logscan.storage.fetcher import Fetcher

RECORDS = Format(row_blocks.FORMAT_NAME, "records")


class Feeder:
    """The half of a SplitReader that drives the kernel. The other half finds the bytes."""

    def __init__(self, name: str, request: ScanRequest, fetcher: Fetcher, context: ReadContext) -> None:
        """`name` is the scan's, under which its statistics are kept."""
        self._name = name
        self._request = request
        self._fetcher = fetcher
        self._tuning = fetcher.store.tuning
        self._context = context
        self._statistics = context.statistics
        self._schema = columns.batch_schema(request)
        self._scanners: dict[Times, _kernel.Scanner] = {}
        self._is_packing = any(field.form == Form.RECORD for _, field in request.columns)
        self._is_indexing = any(field.form == Form.VARIANT for _, field in request.columns)
        self.problems: list[Problem] = []
        """Why the last split was not read whole. It is complete once that split's rows have all been taken."""
        self.raw_size = 0
        """How much of the last split was read."""
        self.formats: set[str] = set()
        """The formats that the last split's events were first read in."""
        self.time_notes: set[str] = set()
        """What was noted of the last split's times."""
        self.first_misfit: Misfit | None = None
        """The last split's first line that did not fit."""

    @property
    def reasons(self) -> list[str]:
        return [problem.reason for problem in self.problems]

    @property
    def _source(self) -> str:
        return self._common_source or self._found.url

    def _start(self, split: Split, selection: Selection, is_learning: bool) -> None:
        self._split, self._selection, self._is_learning = split, selection, is_learning
        self.problems, self.raw_size, self.formats = [], 0, set()
        self.time_notes, self.first_misfit = set(), None
        self._found = split.object
        """The object being read: the split's own, or a member of it."""
        self._common_source = ""
        """The `__source__` of all members, if they cannot have their own."""
        self._base = 0
        """What is added to the positions of its events."""
        self._serials: dict[int, int] = {}
        """The next serial under each base, for a block that goes on from another."""
        self._aheads: list[tuple[str, ReadAhead]] = []
        """The streams that it comes through, outermost first, each with its object's URL."""
        self._members_failed: list[Problem] = []
        for scanner in self._scanners.values():
            columns.give_spare_room(self._request, scanner)

    def _report(self, reason: str) -> None:
        self.problems.append(Problem(self._found.url, reason))

    def _pass_over(self, windows: Iterator[bytes]) -> Pieces[None]:
        """These bytes are only decompressed. They count as scanned all the same."""
        grant = self._context.grant
        for window in self._within_budget(windows, grant) if grant else windows:
            self._count(len(window), 0)
            self._context.stop.check()
            yield IDLE

    def _while_waiting(self, stalls: Generator[bytes, None, T], may_stop: bool = True) -> Pieces[T]:
        """Earlier splits' rows still go out while the next is slow to start."""
        while True:
            try:
                next(stalls)
            except StopIteration as end:
                result: T = end.value
                return result
            if may_stop:
                self._context.stop.check()
            yield IDLE

    def _use_scanner(self, times: Times) -> None:
        """Row blocks bring their own way to read times."""
        if times not in self._scanners:
            options = self._request.options._replace(
                time_field=times.time_field, time_format=times.time_format, tz=times.tz
            )
            self._scanners[times] = columns.new_scanner(
                self._request.with_options(options), self._tuning.max_event_bytes, times.rules
            )
        self._times, self._scanner = times, self._scanners[times]
        self._scanner.select(self._selection.start, self._selection.positions)
        self._scanner.learn_times(self._tuning.stretch_bytes if self._is_learning else 0)

    def _begin(self, head: bytes, format: Format, segment: Segment, offset: int, may_filter: bool) -> None:
        split, diagnostics = self._split, self._context.diagnostics
        stored = {name: value for name, value in segment.fields if value}  # A folder with no value is no field.
        fields = tuple((dict(self._found.fields) | stored).items())
        spec = _kernel.BlockSpec(
            split.number,
            self._source,
            segment.latest,
            format.kernel_spec(),
            fields,
            may_filter and self._may_filter(fields, format),
            self._base + offset,
        )
        self._segment = segment._replace(fields=fields, format=segment.format or format.name)
        self._scanner.set_format(self._segment.format)
        diagnostics.met_formats([self._segment.format])
        self.formats.add(self._segment.format)
        self.sample = partial(columns.events_in, head, spec, self._segment.format, self._request.reads_text_fields)
        # An object of row blocks begins many times, and each member of an archive counts as an object.
        if (key := (self._name, split.number + (self._base << 64), format.name)) not in self._statistics.read:
            self._statistics.read[key] = 1
            diagnostics.offer_sample(self.sample, format.name)
        self._scanner.serial = self._serials.get(self._base, self._base)
        self._scanner.begin(spec)

    def _may_filter(self, folder_fields: tuple[tuple[str, str], ...], format: Format) -> bool:
        """Folder fields and envelopes' names for their fields are not in an event's bytes, so must hold no needle."""
        if not (folder_fields or format.envelopes):
            return True
        added = [text for pair in folder_fields for text in pair] + [ENVELOPES[name].names for name in format.envelopes]
        if not (folders := " ".join(added).lower()):
            return True
        if (terms := self._request.required_terms) and folders.isascii() and term_set(terms).is_in(folders):
            return False
        needles = (needle.text.lower() for clause in self._request.literal_clauses for needle in clause)
        return folders.isascii() and "\\" not in folders and not any(needle in folders for needle in needles)

    def _scan(
        self,
        head: bytes,
        windows: Iterator[bytes],
        format: Format,
        segment: Segment,
        offset: int,
        end: int = 0,
        size_of: Callable[[bytes], int] = len,
        may_filter: bool = True,
    ) -> Pieces[None]:
        """With an `end`, it stops once it has every event that starts before that.

        `size_of` gives the raw bytes that the latest window stands for.
        """
        self._begin(head, format, segment, offset, may_filter)
        scanner, tap, context = self._scanner, self._selection.tap, self._context
        failure: Exception | None = None
        is_stopped = False
        events, bytes_without_event, seconds = 0, 0, 0.0
        most_without_event = self._tuning.max_bytes_without_event
        if context.grant:
            windows = self._within_budget(windows, context.grant, size_of)
        if tap:
            windows = tap.through(windows, scanner, offset)
        try:
            for window in windows:
                started = time.perf_counter()
                scanner.feed(window)
                seconds += time.perf_counter() - started
                ended = scanner.take_event_count()
                bytes_without_event = 0 if ended else bytes_without_event + len(window)
                events += self._count(size_of(window), ended)
                # A row block is read to its checksum, which is near. Any other object's was read for its index.
                if is_stopped := scanner.has_passed_selection and format is not RECORDS:
                    break
                if is_stopped := 0 < end <= self.raw_size and end <= scanner.unended()[0]:
                    break
                if bytes_without_event > most_without_event:
                    raise Unreadable(f"no event ends in {most_without_event >> 20} MiB of it, so the rest was left")
                context.stop.check()
                if context.batching.is_due(scanner.rows, scanner.nbytes):
                    yield from self._take()
                else:
                    yield IDLE
        except Unreadable as error:
            failure = error
        except Cancelled as error:
            if not (self._is_packing and self._split.object.is_stream):
                raise
            failure = error  # What has come from a pipe cannot be read again.
        finally:
            is_cut = is_stopped or isinstance(failure, Unreadable) or bool(tap and tap.is_holding)
            too_long, is_unfinished = scanner.finish(is_cut)
            self._serials[self._base] = scanner.serial
            events += self._count(0, scanner.take_event_count())
            self._count_untimed()
            self._count_misfits(format.name, scanner.take_misfit_count(), scanner.first_misfit())
            self._statistics.record((self._name, "extract"), events, 0, seconds)
        self._report_damage([offset + at for at in too_long], is_unfinished and not is_stopped)
        if failure:
            yield from self._take()
            raise failure

    def _report_damage(self, too_long: list[int], is_unfinished: bool) -> None:
        for at in too_long:
            self._report(f"the event at byte {at:,} is over the limit of {self._tuning.max_event_bytes >> 20} MiB")
        if is_unfinished:
            self._report("its JSON is cut short")

    def _count_misfits(self, format: str, count: int, first: tuple[int, int] | None) -> None:
        self._statistics.misfits[format] += count
        if first and not self.first_misfit:
            position, line = first
            self.first_misfit = Misfit(format, self._found.url, position - self._base, line)
            self._statistics.first_misfits[self.first_misfit] = 1

    def _count(self, raw_size: int, events: int) -> int:
        """Gives the events that count as scanned. An index has counted those that it selects from."""
        self.raw_size += raw_size
        if self._selection.is_only_shown:
            self._statistics.bytes_materialised += raw_size
        else:
            self._statistics.bytes_scanned += raw_size
        if self._selection.positions is not None and not self._selection.is_sought:
            return 0
        self._statistics.events_scanned += events
        return events

    def _count_untimed(self) -> None:
        untimed = self._scanner.take_untimed_count()
        if self._request.counts_untimed:
            self._statistics.events_without_time += untimed
        if self._request.needs_times:
            for note in notes_on_zones(self._scanner.take_doubtful_zones()):
                self.time_notes.add(note)
                self._context.diagnostics.note(note)

    def _within_budget(
        self, windows: Iterator[bytes], grant: Grant, size_of: Callable[[bytes], int] = len
    ) -> Iterator[bytes]:
        for window in windows:
            size = size_of(window)
            if (granted := grant(size)) < size:
                if size_of is len:
                    yield window[:granted]
                raise OverBudget
            yield window

    def _take(self) -> Pieces[None]:
        scanner, diagnostics = self._scanner, self._context.diagnostics
        if not scanner.rows:
            return
        problems, self._members_failed = self._members_failed, []
        for url, ahead in reversed(self._aheads):
            yield from self._while_waiting(ahead.to_the_end())
            if ahead.damage:
                problems.append(Problem(url, ahead.damage))
        observations = [Observation(*each) for each in scanner.take_observations()]
        for (_, column), seen in zip(self._request.columns, observations, strict=True):
            if column.name:
                diagnostics.met_spellings(column.noted_name, seen.spellings)
            if column.name and column.form == Form.NUMBER:
                self._statistics.not_numbers[dotted(column.name)] += seen.not_numbers
        hidden = scanner.take_hidden_names()
        diagnostics.note_hidden(hidden)
        self._count_untimed()
        self._statistics.record((self._name, "extract"), 0, scanner.rows)
        rows = pa.record_batch(strings.Exported(self._schema, scanner.take()))
        yield Piece(rows, observations, self._segment, self._times, problems, hidden, self._source)
