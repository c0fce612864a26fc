"""Runs every example in the README and the manual, each page's in order, beside the demo's logs and an S3 server."""

import contextlib
import gzip
import os
import pty
import re
import shlex
import shutil
import signal
import socket
import subprocess
import sys
from pathlib import Path

import pytest
from helpers import cli, jsonl, lay_out
from jobs import until
from manual import PAGES, ROOT

pytestmark = pytest.mark.examples
BLOCK = re.compile(r"(?ms)^```(sh|console|python|sql|spl|toml)\n(.*?)^```")
ACCESS = b'1.2.3.4 - - [01/Jan/2026:00:00:00 +0000] "GET /a HTTP/1.1" 502 5 "-" "curl"\n'
# `make` has started this test, and moto stands in for Docker's MinIO.
STAND_INS = """
make() { [ "$1" = demo ] || [ "$1" = test ]; }
docker() { test -f "$3"; }
journalctl() { echo '{"MESSAGE":"started"}'; }
"""


@pytest.fixture(scope="module")
def demo(isolated, tmp_path_factory):
    folder = tmp_path_factory.mktemp("demo")
    assert cli("demo", folder).returncode == 0
    return folder


@pytest.fixture
def world(demo, bucket, own_home, tmp_path, monkeypatch):
    """Gives what to put for each of the manual's addresses."""
    monkeypatch.chdir(tmp_path)
    shutil.copytree(demo, "logscan-demo")
    shutil.copytree(ROOT / "examples", "examples", ignore=shutil.ignore_patterns("out"))
    shutil.copy(ROOT / "minio-compose.yml", ".")
    profiles = "[audit]\naws_access_key_id = dummy\naws_secret_access_key = dummy\n"
    lay_out(tmp_path, {"nginx/access.log": ACCESS, "people.csv": "login,team\nu1,web\n", "keys": profiles})
    monkeypatch.setenv("AWS_SHARED_CREDENTIALS_FILE", str(tmp_path / "keys"))
    monkeypatch.setenv("PATH", f"{Path(sys.executable).parent}:{os.environ['PATH']}")
    event = {"time": 1_767_571_200, "Host": "h", "Status": 500, "card": "1234", "userIdentity": {"userName": "u1"}}
    for key in ("logs/a", "prefix/a", "checkout/a", "AWSLogs/1/CloudTrail/eu-west-1/2026/01/05/a"):
        bucket.put(key, gzip.compress(jsonl([event])))
    bucket.put("access/a", ACCESS)
    bucket.client.create_bucket(Bucket="logs")
    with contextlib.ExitStack() as stack:
        free = [stack.enter_context(socket.create_server(("127.0.0.1", 0))).getsockname()[1] for _ in range(3)]
    return {
        **{f"s3://{name}/": f"{bucket.url}/" for name in ("bucket", "b", "audit", "raw")},
        **{f"127.0.0.1:{port}": f"127.0.0.1:{other}" for port, other in zip((8080, 8786, 8787), free, strict=True)},
        "http://127.0.0.1:9000": bucket.endpoint,
        "/var/log/nginx": "nginx",
        "logscan serve ": f"logscan serve --port {free[0]} ",
        "dask scheduler ": f"dask scheduler --port {free[1]} ",
    }


def run(script, leftovers):
    """What a script leaves running is ended with its page."""
    with open("stdout", "w+") as out, open("stderr", "w+") as errors:
        command = ["bash", "-e", "-o", "pipefail", "-c", STAND_INS + script]
        process = subprocess.Popen(command, stdout=out, stderr=errors, process_group=0)
        leftovers.callback(end_group, process.pid)
        assert process.wait(120) == 0, f"{script}\n{Path('stderr').read_text()}"
    return Path("stdout").read_text() + Path("stderr").read_text()


def on_a_terminal(command):
    screen, terminal = pty.openpty()
    settings = {**os.environ, "COLUMNS": "120", "NO_COLOR": "1"}
    shown = b""
    with subprocess.Popen(["bash", "-c", command], stdout=terminal, stderr=subprocess.PIPE, env=settings) as process:
        os.close(terminal)
        with (
            open(screen, "rb", buffering=0) as file,
            contextlib.suppress(OSError),
        ):  # Linux ends a terminal with an error.
            while chunk := file.read(4096):
                shown += chunk
        errors = process.stderr.read()
    assert process.returncode == 0, errors
    return (shown + errors).decode()


def end_group(leader):
    with contextlib.suppress(ProcessLookupError):
        os.killpg(leader, signal.SIGKILL)


def words(text):
    return [re.sub(r"[\d.]+ s ", "", " ".join(line.split())) for line in text.splitlines()]


@pytest.mark.parametrize("page", [page for page in PAGES if BLOCK.search(page.read_text())], ids=lambda page: page.name)
def test_the_examples_run(page, world):
    text = re.sub("|".join(map(re.escape, world)), lambda found: world[found[0]], page.read_text(encoding="utf-8"))
    with contextlib.ExitStack() as leftovers:
        for language, block in BLOCK.findall(text):
            if language == "console":
                command, _, shown = block.removeprefix("$ ").partition("\n")
                assert set(words(shown)) <= set(words(on_a_terminal(command)))
            elif language == "python":
                run(f"python -c {shlex.quote(block)}", leftovers)
            elif language == "toml":
                Path("job.toml").write_text(block)
                run("logscan transform preview job.toml", leftovers)
            elif language != "sh":
                for statement in block.strip().split("\n\n"):
                    run(f"logscan query logscan-demo/access {shlex.quote(statement)} --lines 10", leftovers)
            elif block.startswith("logscan serve"):
                run(f"{block.partition('#')[0].strip()} 2>server &", leftovers)
                until(lambda: Path("server").exists() and "The console is at" in Path("server").read_text())
            else:
                run(block, leftovers)
