import json
import shutil
import subprocess
from pathlib import Path

import pytest
from helpers import COMMAND, cli, jsonl, lay_out, rows, value

import logscan

pytestmark = pytest.mark.usefixtures("own_home")


@pytest.fixture
def folder(tmp_path, monkeypatch):
    hits = jsonl([{"user": "u1", "at": "2026-01-01 01:00:00"}, {"user": "u2"}, {"user": "u1", "bot": 1}])
    monkeypatch.chdir(lay_out(tmp_path, {"hits/eu/a": hits, "people.txt": "id;name\nu1;Ada\n"}))
    return tmp_path


def test_a_store_brings_its_options_and_a_query_overrides_them(folder, monkeypatch):
    logscan.add_store("Web", "hits/{region}/", time_field="at", tz="+01:00")
    monkeypatch.chdir("/")
    assert rows("web", "select region, __time__ limit 1") == [{"region": "eu", "__time__": 1_767_225_600}]
    assert value("WEB", "select max(__time__)", tz="UTC") == 1_767_229_200


def test_sql_joins_stores_and_a_search_applies_to_the_source(folder, bucket, monkeypatch):
    bucket.put("people", (folder / "people.txt").read_bytes())
    monkeypatch.delenv("AWS_ENDPOINT_URL")
    logscan.add_store("people", bucket.url, endpoint_url=bucket.endpoint, format="csv")
    logscan.add_store("web", "hits")
    joined = "select people.name, count(*) as n from {} h join people on h.user = people.id group by 1".format
    assert rows("hits", joined("log")) == rows("people", joined("web")) == [{"name": "Ada", "n": 2}]
    assert rows("web", "not bot:1 | " + joined("web")) == [{"name": "Ada", "n": 1}]
    with pytest.raises(logscan.StatementError, match="Did you mean people"):
        rows("web", "select * from peeple")


def test_a_store_that_hides_a_folder_says_so(folder):
    logscan.add_store("hits", "people.txt")
    assert "write ./hits" in logscan.query("hits", "*").report.notes[0]
    assert value("./hits", "select count(*)") == 3


@pytest.mark.parametrize(
    ("name", "url", "options", "message"),
    [
        ("log", "x", {}, "cannot name"),
        ("../x", "x", {}, "cannot name"),
        ("a", "-", {}, "Standard input"),
        ("a", "sftp://me:hunter2@host/x", {}, "no secrets"),
        ("a", "https://host/x?sig=hunter2", {}, "no secrets"),
        ("a", "s3://b", {"endpoint_url": "http://me:hunter2@host"}, "no secrets"),
        ("a", "s3://b", {"storage_options": {"secret": "hunter2"}}, "no option"),
        ("a", "x", {"format": "cvs"}, "no format"),
    ],
)
def test_what_cannot_be_a_store(name, url, options, message):
    with pytest.raises(logscan.UsageError, match=message) as error:
        logscan.add_store(name, url, **options)
    assert ("hunter2" in str(error.value), logscan.list_stores()) == (False, [])


def test_several_processes_at_once(folder):
    names = ["same", "same", "same", "other"]
    processes = [subprocess.Popen([*COMMAND, "store", "add", name, "hits", "--tz", "UTC"]) for name in names]
    assert sorted(process.wait(60) for process in processes) == [0, 0, 2, 2]
    assert cli("store", "remove", "same").returncode == 0
    assert json.loads(cli("store", "list").stdout) == {
        "name": "other",
        "url": f"{folder}/hits",
        "options": {"tz": "UTC"},
    }


def test_version_1_is_read_and_a_newer_one_refused(own_home):
    shutil.copytree(Path(__file__).parent / "stored/v1/stores", own_home / "stores")
    (store,) = logscan.list_stores()
    assert (store.name, store.url, store.options) == ("trail", "s3://b/{yyyy}/", {"profile": "audit", "cache": False})
    (own_home / "stores/later.json").write_text('{"version": 2}')
    with pytest.raises(logscan.SourceError, match="version 2, which needs a newer logscan"):
        logscan.query("later", "*")
