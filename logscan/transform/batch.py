"""One batch: read and transform its inputs, record which they were, and only then write.

Each destination gets at most one object, named after the record. So after a crash, what is missing can be made again.
"""

from __future__ import annotations

import contextlib
import functools
import pickle

from logscan.channel import Stop
from logscan.errors import ClusterError, LogscanError
from logscan.functions.masking import KEY_VARIABLE, key_check
from logscan.scanner.meter import Meter
from logscan.scanner.storage import Store
from logscan.session import Session
from logscan.transform import state
from logscan.transform.attempt import Attempt
from logscan.transform.job import Place
from logscan.transform.program import Program
from logscan.transform.task import Batch, Outcome, Setup


def run_batch(setup: Setup, batch: Batch, session: Session, stop: Stop) -> Outcome:
    """`stop` ends the reading. Once the batch is recorded, it is finished."""
    outcome, program = Outcome(), Program(setup.script, setup.period, batch.now)
    while inputs := [(n, each) for n, each in enumerate(batch.inputs) if n not in outcome.unreadable]:
        with contextlib.closing(Attempt(setup, program, session, stop)) as attempt:
            if failures := attempt.read(inputs):
                outcome.unreadable |= failures
                if batch.missing is not None:
                    break
                continue  # Some of their events are among the rest.
            stores = [open_place(session, place) for place in setup.destinations]
            if batch.missing is None:
                outcome.record = attempt.record(batch)
                log = state.job_folder(stores[0], setup.name) / setup.run / state.shard_name(batch.shard)
                if not log.create(state.batch_name(batch.number), outcome.record):
                    return Outcome(is_overtaken=True)
            for number in range(len(stores)) if batch.missing is None else batch.missing:
                attempt.outputs[number].write(
                    state.output_folder(stores[number], setup.name, setup.run),
                    state.output_name(batch.shard, batch.number),
                )
            break
    return outcome


def open_place(session: Session, place: Place) -> Store:
    return session.table(place.url, place.options).sources.open(place.url, Meter(), Stop())


def serve(_: str, setup: bytes, batch: bytes) -> bytes:
    """On a Dask worker. An error is returned, since Dask would log it with the script."""
    try:
        shared = pickle.loads(setup)
        if shared.key_check and shared.key_check != key_check():
            raise ClusterError(f"{KEY_VARIABLE} is not set as it is on this machine.")
        return pickle.dumps(run_batch(shared, pickle.loads(batch), _worker_session(), Stop()))
    except LogscanError as error:
        return pickle.dumps(error)


@functools.cache
def _worker_session() -> Session:
    return Session()
