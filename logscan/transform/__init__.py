"""Transformation jobs: an SPL script run over sources, into destinations, each event once."""

from __future__ import annotations

import dataclasses
import os
import time
from collections.abc import Callable, Mapping
from typing import Any, Unpack

from logscan.api.options import ConnectOptions, Settings, SpendingOptions, checked, checked_repeats, given
from logscan.api.session import Session
from logscan.common.channel import Stop
from logscan.common.errors import BudgetError, IncompleteJob, UsageError, did_you_mean
from logscan.prices.tariff import Tariff
from logscan.transform import registry
from logscan.transform.definition import GO_ON, START_OVER
from logscan.transform.job import layouts_of, read_job
from logscan.transform.meter import Meter
from logscan.transform.preview import preview_of
from logscan.transform.program import Program
from logscan.transform.registry import transform_status
from logscan.transform.runner import Runner
from logscan.transform.startup import Startup
from logscan.transform.status import JobStatus

__all__ = ["JobStatus", "Transform", "transform_status"]


class Transform:
    """A job, from the path of its TOML file or from a mapping with the same keys."""

    def __init__(self, job: str | os.PathLike[str] | Mapping[str, Any], **options: Unpack[ConnectOptions]) -> None:
        self._job = read_job(job)
        self._session = Session(**options)
        self._stop = Stop()
        self._runner: Runner | None = None

    def run(
        self,
        once: bool = False,
        on_change: str | None = None,
        allow_partial: bool = False,
        on_error: Callable[[str], None] = lambda message: None,
        repeats: str | None = None,
        **spending: Unpack[SpendingOptions],
    ) -> JobStatus:
        """Runs the job until it is stopped, or has caught up with `once` or its `to`.

        `on_change` is go-on or start-over.
        """
        if on_change not in (None, GO_ON, START_OVER):
            raise UsageError(f"on_change is {GO_ON!r} or {START_OVER!r}, not {on_change!r}.")
        program = self._program()
        told = given(spending, SpendingOptions.__optional_keys__)
        settings = [Settings.of({**own, **told}) for own in self._job.spending]
        tariff, accounts = Tariff.of_several([each.tariff for each in settings])
        sources = (place._replace(account=own) for place, own in zip(self._job.sources, accounts, strict=True))
        job = dataclasses.replace(self._job, sources=tuple(sources))
        repeats = checked_repeats(repeats) or self._job.repeats
        meter, ending = Meter(job, tariff, self._session.tuning.ledger_seconds), "cancelled"
        try:
            startup = Startup(job, program.rules, self._session, on_error, meter)
            runner = self._runner = startup.runner(on_change, repeats, Stop(self._stop))
            runner.run(once, tariff, [each.limits for each in settings])
            ending = "incomplete" if runner.has_errors else "complete"
        except Exception as error:
            ending = "refused" if isinstance(error, BudgetError) else "failed"
            raise
        finally:
            self._runner = None
            meter.record(ending)
        status = runner.status("stopped")
        if runner.has_errors and not allow_partial:
            raise IncompleteJob(status)
        return status

    def stop(self) -> None:
        """Ends the run, from any thread. Batches that have been recorded are finished first."""
        self._stop.set()

    def status(self) -> JobStatus:
        if runner := self._runner:
            return runner.status("running")
        places = [self._job.state, *(target.place for target in self._job.destinations.values())]
        return registry.stored_status(self._job.name, [place for place in places if place], self._session)

    def preview(self, sample: int = 1000, shown: int = 3) -> list[dict[str, Any]]:
        """A row for each stage and output: its `kind`, `name`, how many `events` of the sample it gives, and `samples`.

        An output also has `hidden`, the number of events in which each rule hid a value, and `warnings`.
        """
        tables = [self._session.table(*place) for place in self._job.sources]
        return preview_of(
            self._program(is_preview=True),
            tables,
            self._job.period(),
            checked("sample", sample, 1),
            checked("shown", shown),
        )

    def _program(self, is_preview: bool = False) -> Program:
        program = Program(
            self._job.script,
            self._job.period(),
            time.time(),
            is_preview,
            self._job.redact,
            layouts_of(self._job.sources),
        )
        destinations = self._job.destinations
        for name in program.outputs:
            if name not in destinations:
                unnamed = " That takes any output but a bare `$name;`." if name == "default" else ""
                raise UsageError(
                    f"The script's output {name} has no destination.{unnamed}{did_you_mean(name, destinations)}"
                )
        if unused := destinations.keys() - set(program.outputs):
            name = unused.pop()
            raise UsageError(
                f"The script has no output for the destination {name}. To output a dataset, write `${name};`."
            )
        if program.is_volatile and (len(destinations) > 1 or any(each.dated for each in destinations.values())):
            raise UsageError(
                "With several destinations, or a dated one, a script cannot use random values, "
                "which a replay would change."
            )
        return program
