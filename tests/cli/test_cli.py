import contextlib
import gzip
import io
import json
import os
import pty
import re
import select
import signal
import subprocess
import sys

import pyarrow.parquet
import pytest
from helpers import COMMAND, cli, jsonl, lay_out


@pytest.fixture
def logs(tmp_path):
    return lay_out(tmp_path / "logs", {"a.gz": gzip.compress(jsonl({"n": n} for n in range(150)))})


@contextlib.contextmanager
def following_stdin(statement, **streams):
    """A query whose input never ends."""
    pipes = dict.fromkeys(["stdin", "stdout", "stderr"], subprocess.PIPE)
    with subprocess.Popen([*COMMAND, "query", "-", statement], bufsize=0, **{**pipes, **streams}) as process:
        try:
            yield process
        finally:
            process.kill()


def read_until(descriptor, wanted):
    seen = b""
    while wanted not in seen:
        assert select.select([descriptor], [], [], 30)[0], seen
        seen += (chunk := os.read(descriptor, 65536))
        assert chunk, seen
    return seen.decode()


def test_rows_to_stdout_and_the_account_to_stderr(logs, tmp_path):
    done = cli("query", logs, "select sum(n) as s", "--report", tmp_path / "report.json")
    assert (done.returncode, done.stdout) == (0, '{"s":11175}\n')
    assert done.stderr.startswith("1 row · scan mode · scanned 1.5 kB (")
    assert done.stderr.endswith(" s · complete\n")
    assert json.loads((tmp_path / "report.json").read_text())["events_scanned"] == 150


def test_an_incomplete_answer_is_printed_and_exits_3(logs):
    lay_out(logs, {"b\x1b[2J.gz": b"\x1f\x8b\x08"})
    done = cli("query", logs, "select count(*) as n")
    assert (done.returncode, done.stdout) == (3, '{"n":150}\n')
    assert "b\\u001b[2J.gz: its gzip data is cut short" in done.stderr
    assert done.stderr.endswith("INCOMPLETE\n")


def test_a_bad_statement_is_underlined_before_the_source_is_touched():
    done = cli("query", "/no/such/folder", "select Host,\n  cont(*) from log")
    assert (done.returncode, done.stdout) == (2, "")
    assert done.stderr == "error: Unknown function cont. Did you mean count?\n    cont(*) from log\n    ^^^^\n"


@pytest.mark.parametrize(
    ("args", "status", "message"),
    [
        (["{}/missing", "select n"], 1, "There is no file or folder"),
        (["{}", "select cast(n || 'x' as bigint)"], 1, "Cannot cast '0x' to bigint"),
        (["{}", "select n", "--report", "{}/missing/r.json"], 2, "there is no folder"),
        (["{}", "select n", "-o", "xml"], 2, "'xml' is not one of"),
    ],
)
def test_errors_have_no_traceback(logs, args, status, message):
    done = cli("query", *(arg.format(logs) for arg in args))
    assert (done.returncode, done.stdout) == (status, "")
    assert message in done.stderr
    assert "Traceback" not in done.stderr


def test_parquet_through_a_pipe(logs):
    done = subprocess.run([*COMMAND, "query", logs, "select n", "-o", "parquet"], capture_output=True, check=True)
    assert pyarrow.parquet.read_table(io.BytesIO(done.stdout)).num_rows == 150


def test_standard_input_can_be_read_twice():
    done = cli("query", "-", "select n where n = (select max(n) from log)", input='{"n":9}\n{"n":10}')
    assert done.stdout == '{"n":"10"}\n'


def test_output_into_the_source_folder_is_not_read_back(logs):
    with (logs / "z.jsonl").open("w") as out:
        print("{}", file=out, flush=True)
        subprocess.run([*COMMAND, "query", logs, "select count(*) as n"], stdout=out, check=True)
    assert (logs / "z.jsonl").read_text() == '{}\n{"n":150}\n'


def test_hits_print_as_found_and_a_closed_pipe_ends_the_scan_quietly():
    with following_stdin("select k where k = 'hit'") as process:
        for _ in range(2):
            process.stdin.write(b'{"k":"miss"}\n{"k":"hit"}\n')
            assert read_until(process.stdout.fileno(), b"\n") == '{"k":"hit"}\n'
        process.stdout.close()
        assert (process.wait(30), process.stderr.read()) == (0, b"")


def test_a_limit_ends_an_endless_input():
    with following_stdin("select k limit 1") as process:
        process.stdin.write(b'{"k":1}\n')
        assert (process.wait(30), process.stdout.read()) == (0, b'{"k":"1"}\n')


@pytest.mark.parametrize("statement", ["select k", "select count(*)"])
def test_a_terminal_gets_a_progress_bar_and_ctrl_c_stops_the_scan(statement):
    screen, terminal = pty.openpty()
    with following_stdin(statement, stderr=terminal, env={**os.environ, "TERM": "xterm"}) as process:
        process.stdin.write(b'{"k":1}\n')
        read_until(screen, b"scanned 8 B, 1 event")
        process.send_signal(signal.SIGINT)
        assert process.wait(30) == 130
        assert "Traceback" not in read_until(screen, b"Interrupted.")


def test_a_terminal_shows_the_first_100_rows_and_says_so(logs):
    screen, terminal = pty.openpty()
    with subprocess.Popen([*COMMAND, "query", logs, "select n"], stdout=terminal, stderr=terminal):
        shown = read_until(screen, b"complete")
    assert [line for line in shown.split("\r\n") if line.isdigit()][-1] == "99"
    assert "Showing the first 100 rows." in shown


def test_fields(logs):
    assert (
        cli("fields", logs, "-o", "csv").stdout == 'field,events,percent,samples\nn,150,100.0,"[""0"",""1"",""2""]"\n'
    )


@pytest.mark.slow
def test_demo(tmp_path):
    for _ in range(2):
        done = cli("demo", cwd=tmp_path)
        assert (done.returncode, done.stderr.count("· complete")) == (0, 4)
        assert "LOCK TABLE stock" in done.stdout
    assert "already has other files" in cli("demo", tmp_path).stderr


def test_help_imports_no_engine():
    code = "import sys, logscan.cli; print({'duckdb', 'pyarrow', 'lark', 'fsspec'} & set(sys.modules))"
    assert subprocess.run([sys.executable, "-c", code], capture_output=True, text=True).stdout == "set()\n"


def test_the_version_and_completion(own_home, tmp_path):
    assert re.fullmatch(r"logscan \S+ \(SIMD: (neon|sse2|portable)\)\n", cli("--version").stdout)
    cli("store", "add", "web", tmp_path)
    script = (
        cli("completion", "bash").stdout
        + 'COMP_WORDS=("$@"); COMP_CWORD=$(($# - 1)); _logscan_completion "$1"; echo "${COMPREPLY[@]}"'
    )
    for words, expected in [
        (["tra"], "transform"),
        (["query", "w"], "web"),
        (["serve", "--store", "w"], "web"),
        (["query", "a", "b", "--format", "cs"], "csv"),
        (["query", "a", "b", "--dialect", "sp"], "splunk"),
    ]:
        assert subprocess.check_output(["bash", "-c", script, "-", *COMMAND, *words], text=True).strip() == expected


def test_a_report_replaces_only_a_report(logs, tmp_path):
    log = lay_out(tmp_path / "more", {"a.json": '{\n  "command": "ls"\n}\n'}) / "a.json"
    refused = cli("query", "--report", log, logs, "n=1")
    assert (refused.returncode, "not a report" in refused.stderr, json.loads(log.read_text())) == (
        2,
        True,
        {"command": "ls"},
    )
    for statement in ("n=1", "n=2"):
        assert cli("query", logs, statement, "--report", tmp_path / "r").returncode == 0
        assert json.loads((tmp_path / "r").read_text())["statement"] == statement


def test_a_source_is_not_the_output(tmp_path):
    log = lay_out(tmp_path, {"a.log": jsonl([{"n": 1}])}) / "a.log"
    with log.open("ab") as output:
        done = subprocess.run([*COMMAND, "query", log, "*"], stdout=output, stderr=subprocess.PIPE, text=True)
    assert (done.returncode, "both a source and the output" in done.stderr) == (2, True)
    assert log.read_bytes() == jsonl([{"n": 1}])
