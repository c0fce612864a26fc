"""One batch: read and transform its inputs, record which they were, and only then write.

Each partition of each destination gets at most one object, named after the record. So after a crash, what is missing
can be made again.
"""

from __future__ import annotations

import contextlib
import functools
import pickle

from logscan.api.session import Session
from logscan.common.channel import Stop
from logscan.common.errors import ClusterError, LogscanError
from logscan.common.statistics import Collector, Traffic
from logscan.functions.masking import KEY_VARIABLE, key_check
from logscan.storage import Store
from logscan.transform import state
from logscan.transform.attempt import Attempt
from logscan.transform.destination import Destination
from logscan.transform.job import Place, layouts_of
from logscan.transform.program import Program
from logscan.transform.task import Batch, Outcome, Setup


def run_batch(setup: Setup, batch: Batch, session: Session, stop: Stop, payer: Collector) -> Outcome:
    """Reads, records and writes a batch. `stop` cancels the reading, but a batch that is recorded is finished."""
    outcome, traffic, written = Outcome(), Traffic(payer.new(), is_index=True), payer.new()
    program = Program(setup.script, setup.period, batch.now, redact=setup.redact, layouts=layouts_of(setup.sources))
    while inputs := [(n, each) for n, each in enumerate(batch.inputs) if n not in outcome.unreadable]:
        with contextlib.closing(Attempt(setup, program, session, stop, payer)) as attempt:
            if failures := attempt.read(inputs):
                outcome.unreadable |= failures
                if batch.missing is not None:
                    break
                continue  # Some of their events are among the rest.
            record = attempt.record(batch)
            if batch.missing is None:
                home = state.job_folder(open_place(session, setup.home, traffic), setup.name)
                if not state.shard_folder(home, setup.run, batch.shard).create(state.batch_name(batch.number), record):
                    return Outcome(is_overtaken=True)
                outcome.record = record
            destinations = [
                Destination(each, open_place(session, each.place, traffic), setup.name) for each in setup.destinations
            ]
            for file in record.outputs:
                if batch.missing is None or file in batch.missing:
                    destination = destinations[file.destination]
                    key = destination.key(setup.run, batch.shard, batch.number, file.partition)
                    output = attempt.outputs[file.destination]
                    written.bytes_written += output.write(file.partition, destination.store, key)
            break
    return outcome


def open_place(session: Session, place: Place, traffic: Traffic | None = None) -> Store:
    return session.table(place.url, place.options).sources.open(place.url, traffic or Traffic(), Stop())


def serve(_: str, setup: bytes, batch: bytes) -> bytes:
    """Runs a pickled batch on a Dask worker. An error is returned, since Dask would log it with the script."""
    try:
        shared = pickle.loads(setup)
        if shared.key_check and shared.key_check != key_check():
            raise ClusterError(f"{KEY_VARIABLE} is not set as it is on this machine.")
        outcome = run_batch(shared, pickle.loads(batch), _worker_session(), Stop(), payer := Collector())
        outcome.used = payer.total()
        return pickle.dumps(outcome)
    except LogscanError as error:
        return pickle.dumps(error)


@functools.cache
def _worker_session() -> Session:
    return Session()
