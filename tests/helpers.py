import contextlib
import io
import json
import subprocess
import sys
import threading
import uuid
from pathlib import Path

import pytest

import logscan

COMMAND = [str(Path(sys.executable).with_name("logscan"))]
TESTS = Path(__file__).parent
SHARED_LOGS = TESTS.parents[1] / "shared" / "logs"
needs_shared_logs = pytest.mark.skipif(
    not SHARED_LOGS.is_dir(), reason="the real log files are not beside the checkout"
)


class Bucket:
    def __init__(self, endpoint):
        import boto3

        self.endpoint = endpoint
        self.name = f"logs-{uuid.uuid4().hex[:12]}"
        self.url = f"s3://{self.name}"
        self.client = boto3.client("s3", endpoint_url=endpoint)
        self.client.create_bucket(Bucket=self.name)

    def put(self, key, body, **options):
        self.client.put_object(Bucket=self.name, Key=key, Body=body, **options)


def seeds(count, quick):
    """The first few are for `make test`, and the rest for `make test-slow`."""
    return [pytest.param(seed, marks=() if seed < quick else pytest.mark.slow) for seed in range(count)]


def jsonl(events):
    return "".join(json.dumps(event) + "\n" for event in events).encode()


def lay_out(folder, objects):
    for name, body in objects.items():
        path = folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(body.encode() if isinstance(body, str) else body)
    return folder


def rows(source, statement, **options):
    return list(logscan.query(source, statement, **options))


def value(source, statement, **options):
    ((only,),) = (row.values() for row in rows(source, statement, **options))
    return only


def written(source, statement, format, **options):
    file = io.BytesIO()
    logscan.query(source, statement, **options).write(file, format)
    return file.getvalue()


def cli(*args, **options):
    return subprocess.run([*COMMAND, *map(str, args)], capture_output=True, text=True, timeout=60, **options)


@contextlib.contextmanager
def serving(*args, **options):
    """Gives a console's URL."""
    from logscan.console import Console

    console = Console(*args, port=0, **options)
    thread = threading.Thread(target=console.run)
    thread.start()
    try:
        yield console.url
    finally:
        console.stop()
        thread.join()


_KILLED = """
import itertools, json, os, signal, sys
import logscan
from logscan.common.tuning import Tuning

writes, suffix, call, args, options = json.loads(sys.argv[1])
link, count = os.link, itertools.count()

def link_or_die(written, path):
    if str(path).endswith(suffix) and next(count) == writes:
        os.kill(os.getpid(), signal.SIGKILL)
    link(written, path)

os.link = link_or_die
made = getattr(logscan, call)(*args, **options, tuning=Tuning(batch_bytes=1, packed_object_bytes=1, sidecar_objects=1))
if call == "Transform":
    made.run(once=True)
"""


def killed_midway(writes, call, *args, suffix="", **options):
    """Makes a call of the API write tiny objects, and kills it when so many are in place and the next is not.

    Only those with the suffix count. A job needs one, since it renews its lease by the clock.
    """
    task = json.dumps([writes, suffix, call, args, options], default=str)
    assert subprocess.run([sys.executable, "-c", _KILLED, task], timeout=60).returncode == -9
