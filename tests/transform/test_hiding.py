"""What a job hides, by its script or by `redact`, is in no byte that it writes; and the rest is left alone."""

import base64
import csv
import gzip
import io
import json
import os
import random
import re
import urllib.parse
import urllib.request

import pyarrow.parquet
import pytest
from helpers import cli, jsonl, lay_out, rows, seeds
from jobs import everything_in, run, saved

import logscan
from logscan.transform.metrics import serving_metrics

pytestmark = pytest.mark.usefixtures("own_home")
SECRET = "hunter2"
BODY = json.dumps({"user": "kim", "pw": SECRET})
ENCODED = base64.b64encode(BODY.encode()).decode()
ACCESS = '1.2.3.4 - {} [01/Jan/2024:00:00:00 +0000] "GET {} HTTP/1.1" 200 5 "-" "curl"\n'
SEEDS = int(os.environ.get("HIDING_SEEDS", 25))


def written(folder, log, script, **keys):
    run(folder, {"a": log if isinstance(log, str) else jsonl([log])}, script, shards=1, **keys)
    return rows(folder / "default", "*")


def csv_line(*values):
    out = io.StringIO()
    csv.writer(out, lineterminator="").writerow(values)
    return out.getvalue()


@pytest.mark.parametrize(
    ("event", "script", "expected"),
    [
        ({"b": BODY}, "parse-json b | project-away pw", {"b": '{"user": "kim", "pw": "***"}', "user": "kim"}),
        (
            {"b": {"pw": "1", "n": 1}},
            "parse-json -prefix='x_' b | extend x_pw = substr(to_hex(sha256(x_pw)), 1, 4) | project b, x_pw, x_n",
            {"b": {"pw": "***", "n": 1}, "x_pw": "6B86", "x_n": "1"},
        ),
        ({"b": "kim,12,x"}, "parse-csv b as u, pin | project-away pin", {"b": "kim,***,x", "u": "kim"}),
        ({"b": "7 7"}, r"parse-regexp b, '(\d) (\d)' as x, y | project b, x", {"b": "*** ***", "x": "7"}),
        (
            {"b": "at kim:12"},
            r"parse-regexp b, '((\w+):(\d+))' as pair, u, pin | project-away pin, b",
            {"pair": "kim:***", "u": "kim"},
        ),
        (
            {"b": f"user: {SECRET} took 5"},
            r"parse-regexp b, 'user: (\w+)' as user | parse-regexp b, '\w took (\d+)' as ms | project-away user",
            {"b": "user: *** took 5", "ms": "5"},
        ),
        ({"b": "pw~1;n~2"}, "parse-kv b, ';', '~' | project-away pw", {"b": "pw~***;n~2", "n": "2"}),
        (
            {"b": ENCODED},
            "extend j = from_utf8(from_base64(b)) | parse-json j | project-away pw, j",
            {"b": "***", "user": "kim"},
        ),
        (
            {"b": BODY},
            "parse-json b | extend b = mask_keys(b, 'pw')",
            {"b": '{"user": "kim", "pw": "***"}', "pw": "***", "user": "kim"},
        ),
        ({"b": BODY, "pw": "abc"}, "extend pw = mask(pw, 1) | parse-json b | project pw", {"pw": "a*c"}),
        ({"pw": SECRET}, "pack-fields -keep as all | project-away pw", {"all": '{"pw":"***"}'}),
        ({"pw": SECRET}, "extend pw = mask(pw, 1) | pack-fields as all", {"all": '{"pw":"h*****2"}'}),
        ({"a": [{"pw": 1, "n": 1}, [{"PW": 2}], 3]}, "project-away a.pw", {"a": [{"n": 1}, [{}], 3]}),
        ({"a": {"pw": 1, "n": 1}}, "project a | project-away a.pw", {"a": {"n": 1}}),
        ({"b": BODY}, "parse-json b | project-away b.pw", {"b": '{"user":"kim"}', "user": "kim"}),
        ({"b": "a,12"}, "extend p = split_part(b, ',', 2) | extend p = mask(p)", {"b": "a,***", "p": "**"}),
        (
            ACCESS.format("-", "/a?pw=1&n=2"),
            "parse-kv uri_query, '&', '=' | project-away pw | project uri, n",
            {"uri": "/a?pw=***&n=2", "n": "2"},
        ),
        (
            {"b": '{"u":{"pw":1}}'},
            "parse-json b | project-rename p = u.pw | project-away p",
            {"b": '{"u":{"pw":"***"}}', "u": "{}"},
        ),
        ({"pw": "ab"}, "project-rename p = pw | extend p = mask(p) | pack-fields as all", {"all": '{"p":"**"}'}),
        (
            {"a": "xyz"},
            "extend p = reverse(a) | project p | pack-fields -keep as all | extend p = substr(p, 1, 1)",
            {"p": "z", "all": '{"p":"***"}'},
        ),
        ({"b": '{"x":"%41"}'}, "parse-json b | extend x = url_decode(x)", {"b": '{"x":"%41"}', "x": "A"}),
        (
            {"u": "/a?k=1&p=abc"},
            "extend p = url_extract_parameter(u, 'p') | extend p = mask(p)",
            {"u": "/a?k=1&p=***", "p": "***"},
        ),
        (
            {"u": "/a?p=abc"},
            "extend p = url_extract_parameter(u, 'p') | extend p = '***'",
            {"u": "/a?p=***", "p": "***"},
        ),
        ({"message": {"pw": "a", "n": 1}}, "project-away pw", {"message": {"pw": "***", "n": 1}}),
        ({"message": ["pw=a", {"pw": 1}]}, "project-away pw", {"message": ["pw=***", {"pw": "***"}]}),
        ({"message": '{"pw_2":1}'}, "project-away pw", {"message": '{"pw_2":"***"}'}),
        ({"message": 5, "pw": 1}, "project-away pw", {"message": 5}),
        # These hide nothing that is elsewhere.
        ({"b": '{"x":"web-01","y":"web-01"}'}, "parse-json b | project-away b, x", {"y": "web-01"}),
        ({"b": '{"x":1}'}, "parse-json b | project-rename y = x", {"b": '{"x":1}', "y": "1"}),
        ({"b": '{"x":1}'}, "parse-json b | extend x = cast(x as bigint) * 2", {"b": '{"x":1}', "x": 2}),
        ({"b": '{"x":[1]}'}, "parse-json b | expand-values x", {"b": '{"x":[1]}', "x": "1"}),
        ({"b": '{"x":"a"}', "debug": 1}, "parse-json b | project-away debug", {"b": '{"x":"a"}', "x": "a"}),
        (
            {"message": '{"message":"hello"}'},
            "extend raw = message | project-away message | parse-json raw | project-away raw",
            {"message": "hello"},
        ),
        (
            "warning something happened\n",
            r"parse-regexp __line__, '(\S+) (.*)' as level, text | project-away message",
            {"level": "warning", "text": "something happened"},
        ),
        ({"a": "Kim", "b": "Lee"}, "extend c = concat(a, b) | project-away a, b", {"c": "KimLee"}),
    ],
)
def test_what_a_script_writes(tmp_path, event, script, expected):
    assert written(tmp_path, event, f"* | {script}") == [expected]


@pytest.mark.parametrize(
    ("script", "message"),
    [
        ("extend copy = pw | extend pw = to_hex(sha256(pw))", "copy would still be written"),
        ("extend old = uri | extend uri = url_extract_path(uri)", "old would still be written"),
        ("extend uri = url_extract_path(uri) | project uri, uri_query", "uri_query would still be written"),
        ("extend uri = url_extract_path(uri), q = lower(uri_query)", "q would still be written"),
        ("project-away uri_query | project uri", "uri would still be written"),
        ("extend x = concat(n, pw), pw = mask(pw)", "x would still be written"),
        ("parse-json b | extend safe = mask(pw)", "pw would still be written"),
        ("parse-csv b as u, pw | extend safe = mask(pw)", "pw would still be written"),
    ],
)
def test_a_script_that_keeps_a_copy_is_refused(tmp_path, script, message):
    with pytest.raises(logscan.StatementError, match=message):
        written(tmp_path, {"b": BODY}, f"* | {script}")


@pytest.mark.parametrize(
    ("event", "script", "expected"),
    [
        ({"a": [{"PW": {"x": 1}, "n": 1.5}], "pwd": 1}, "*", {"a": [{"PW": "***", "n": 1.5}], "pwd": 1}),
        ({"pw": SECRET, "why": f"{SECRET} is wrong"}, "*", {"pw": "***", "why": "*** is wrong"}),
        ({"pw": 1, "n": 1}, "*", {"pw": "***", "n": 1}),
        ({"h": [{"name": "X-Pw", "value": "a"}]}, "*", {"h": [{"name": "X-Pw", "value": "***"}]}),
        ({"u": "/?to=%2F%3Fpw%3Da&user[pw]=b&n=5%"}, "*", {"u": "/?to=%2F%3Fpw%3D***&user[pw]=***&n=5%"}),
        ({"x": "pw=a b&n=1", "pw_3": 1}, "*", {"x": "pw=***&n=1", "pw_3": "***"}),
        ({"b": "a,12"}, "* | extend pw = split_part(b, ',', 2)", {"b": "a,***", "pw": "***"}),
        ({"pw": SECRET}, "* | extend tail = mask(pw, 0, 2)", {"pw": "***", "tail": "*****r2"}),
        ({"x": "é pw%3D%C3"}, "*", {"x": "é pw%3D***"}),
        ({"a": [["pw", 1], ["n", "pw"]], "b": ["pw", "n"]}, "*", {"a": [["pw", "***"], ["n", "pw"]], "b": ["pw", "n"]}),
        ({"rawHeaders": ["a", "pw", "X-Pw", "b"]}, "*", {"rawHeaders": ["a", "pw", "X-Pw", "***"]}),
        ({"a": ["x", "--pw", "a", "--pw", "--n", "1"]}, "*", {"a": ["x", "--pw", "***", "--pw", "--n", "1"]}),
        ({"h": {"value": "a", "name": "pw"}}, "*", {"h": {"value": "***", "name": "pw"}}),
        (
            {"pw": [SECRET, "kim@x.com"], "by": {SECRET: 1, "kim@x.com": 2}, "to kim@x.com": 3},
            "*",
            {"pw": "***", "by": {"***": 1, "***_2": 2}, "to ***": 3},
        ),
        ({"pw": json.dumps({"a": SECRET}), "m": SECRET}, "*", {"pw": "***", "m": "***"}),
        (
            {"p": {"a": [SECRET], "n": 1}, "m": f"not {SECRET}", "n": 1},
            "* | extend pw = p",
            {"p": "***", "m": "not ***", "n": 1, "pw": "***"},
        ),
        (
            {"b": f"a,{SECRET}", "m": SECRET},
            "* | parse-csv b as a, pw",
            {"b": "a,***", "m": "***", "a": "a", "pw": "***"},
        ),
        (
            {"q": {"p": [SECRET]}, "m": SECRET},
            "* | extend pw = json_extract(q, '$.p') | project m, pw",
            {"m": "***", "pw": "***"},
        ),
        ({"p": [SECRET], "m": SECRET}, "* | project-rename pw = p", {"m": "***", "pw": "***"}),
        ("n,pw\n1,\n2,a\n", "* | where n = 1 | extend e = coalesce(pw, '') | project n, e", {"n": "1", "e": ""}),
        ({"b": "a,"}, "* | parse-csv b as a, pw | project a, pw", {"a": "a", "pw": ""}),
        ({"x": "<pw>a b</pw>"}, "*", {"x": "<pw>***</pw>"}),
        ({"pw": SECRET}, f"* | where pw = '{SECRET}' | project-rename p = pw", {"p": "***"}),
        (
            {"pw": SECRET},
            "* | extend a = mask(pw, 0, 2), b = upper(pw), n = length(pw) | project a, b, n",
            {"a": "*****r2", "b": "***", "n": 7},
        ),
        (
            "paid pw=1550 amount=5\n",
            r"* | parse-regexp message, 'pw=(\d+) amount=(\d+)' as p, amount | project p, amount",
            {"p": "***", "amount": "5"},
        ),
        ({"b": "pw:a,n:1"}, "* | parse-kv b, ',', ':' | project pw, n", {"pw": "***", "n": "1"}),
        ({"b": "a,12"}, '* | parse-csv b as a, "u.pw" | project a, b', {"a": "a", "b": "a,***"}),
        ({"b": "a,12"}, '* | parse-csv b as a, "x-pw" | project a, c = "x-pw"', {"a": "a", "c": "***"}),
        (
            {"b": "a,12"},
            "* | parse-csv b as pwd, pw_2 | project b, pwd, c = pw_2",
            {"b": "a,***", "pwd": "a", "c": "***"},
        ),
        (
            {"p": SECRET, "m": f"not {SECRET}", "n": 1.5},
            "* | project-rename pw = p",
            {"m": "not ***", "n": 1.5, "pw": "***"},
        ),
        ({"p": "12", "n": 12}, "* | extend pw = p, c = upper(p)", {"p": "***", "n": 12, "pw": "***", "c": "***"}),
        ({"k": "id", "v": "12"}, "* | extend pw = if(k = 'pw', v, null)", {"k": "id", "v": "12"}),
        (
            {"b": ENCODED},
            "* | extend j = from_utf8(from_base64(b)) | parse-json j | project b, user, pw",
            {"b": "***", "user": "kim", "pw": "***"},
        ),
        (
            {"b": ENCODED},
            "* | extend p = json_extract_scalar(from_utf8(from_base64(b)), '$.pw') | project p",
            {"p": "***"},
        ),
    ],
)
def test_what_redact_writes(tmp_path, event, script, expected):
    assert written(tmp_path, event, script, redact=["pw"]) == [expected]


NAMES = ["password", "cookie", "authorization"]
# Each `@` is a secret, and what is between `«` and `»` is masked with it.
TEXTS = [
    "Cookie: «a=@; b=@»\nn=1",
    'Cookie: «a="@", b="@"; c=@»',
    "Set-Cookie: «sid=@; Path=/»",
    "cookie=«a=@; b=@» n=1",
    "password: «@, n=1»",
    'x "Cookie: «a=@; b=@»" 200',
    "Authorization=«Bearer @» n=1",
    "authorization=«Basic @=», n=1",
    "Authorization=«Bearer+@»&n=1",
    'Authorization=«Digest user="kim", response="x"»',
    "authorization=@ n=1",
    "password=«Bearer @» failed",
    "Authorization: «Bearer @»",
    "map[Authorization:«[Bearer @]»\nn:[1]]",
    'sent [["n","1"], ["Authorization","@"]]',
    "[(b'authorization', b'«Bearer @»'), ('n', '1')]",
    'ran ["--password", "@", "x"]',
    "ran ['--db-password', '@']",
    "db --password @ --n 1 -password '«@»' --password --x",
    '<ns:password type="x">@</ns:password><n>1</n>',
    "<password>«<![CDATA[@]]>»</password>",
    '<add key="password" value="@"/>',
    '<property name="password">@</property>',
    "&lt;password&gt;@&lt;/password&gt;",
    "{&quot;password&quot;:&quot;@&quot;,&quot;n&quot;:1}",
    "{&#34;password&#34;:@,&#34;n&#34;:1}",
    "password=&#39;@&#39; n=1",
    r"{\x22password\x22:\x22@\x22,\x22n\x22:1}",
    "\x1b[36mpassword\x1b[0m=@ \x1b[36mn\x1b[0m=1",
    '\x1b[3mpassword\x1b[0m\x1b[2m=\x1b[0m"@" n=1',
    "\x1b[36mpassword\x1b[0m=\x1b[35m«@\x1b[0m» n=1",
    r"#033[36mpassword#033[0m=@ \x1b[36mpassword\x1b[0m=@",
    'the password is wrong - password too, <password must be long> password="" ["password", "name"]',
]


def planted(text):
    """The text with its secrets, the text as it should be masked, and the secrets."""
    first, *pieces = text.replace("«", "").replace("»", "").split("@")
    secrets = [f"zq{number}x9k2" for number in range(len(pieces))]
    return first + "".join(map(str.__add__, secrets, pieces)), re.sub("«.*?»|@", "***", text), secrets


def uncoloured(text):
    return re.sub("\x1b\\[\\d+m", "", text)


def test_the_ways_that_a_text_gives_a_value(tmp_path):
    cases = list(map(planted, TEXTS))
    log = [{"m": text, "copies": secrets} for text, _, secrets in cases]
    run(tmp_path, {"a": jsonl(log)}, "*", redact=NAMES, shards=1)
    assert rows(tmp_path / "default", "*") == [
        {"m": uncoloured(masked), "copies": ["***"] * len(secrets)} for _, masked, secrets in cases
    ]
    masking = f"mask_keys(m, '{','.join(NAMES)}') m, mask_keys(__line__, '{','.join(NAMES)}') line"
    for row, (_, masked, _) in zip(rows(tmp_path / "in", f"select {masking}"), cases, strict=True):
        assert (row["m"], json.loads(row["line"])["m"]) == (uncoloured(masked), masked)


@pytest.mark.parametrize(
    ("event", "expected"),
    [
        (
            {"h": {"Authorization": ["Bearer SEC007"]}, "m": "bad token SEC007"},
            {"h": {"Authorization": "***"}, "m": "bad token ***"},
        ),
        (
            {"cookie": "sid=SEC007; n=1; Domain=example.com", "m": "SEC007 at example.com", "n": 1},
            {"cookie": "***", "m": "*** at example.com", "n": 1},
        ),
        ({"password": "password", "password_ok": 1}, {"password": "***", "password_ok": 1}),
    ],
)
def test_which_parts_of_a_value_are_secrets(tmp_path, event, expected):
    assert written(tmp_path, event, "*", redact=NAMES) == [expected]


@pytest.mark.parametrize("script", ["*", "* | extend z = 1"])
def test_a_value_that_logfmt_reads_as_several_fields(tmp_path, script):
    pairs = [
        "Authorization=Bearer zq0001 copy=zq0001",
        "Authorization=Basic zq01==",
        'cookie=a=zq; b=zq; c="zq zq"',
        "\x1b[36mpassword\x1b[0m=zq",
        "--password zq",
        'password="zq n"',
        'msg="enter password:"',
    ]
    run(tmp_path, {"a": "".join(f"level=info {pair} n=1\n" for pair in pairs)}, script, redact=NAMES, shards=1)
    assert [row["n"] for row in rows(tmp_path / "default", "*")] == ["1"] * len(pairs)
    assert "zq" not in json.dumps([rows(tmp_path / "default", query) for query in ("*", "select __line__")])


def test_a_line_keeps_what_equals_a_named_secret_by_chance(tmp_path):
    objects = {"a.log": "card=12 n=12\n", "b.csv": "card,n,m\n12,1,card=12\n,2,x\n"}
    run(tmp_path, objects, "*", redact=["card"], shards=1)
    lines = [row["__line__"] for row in rows(tmp_path / "default", "select __line__")]
    assert lines == ["card=*** n=12", "***,1,card=***", ",2,x"]
    assert rows(tmp_path / "default", "n: 2") == rows(tmp_path / "in", "n: 2")


@pytest.mark.parametrize(("hiding", "redact"), [("where true", ["email"]), ("project-away email", [])])
def test_a_masked_folder_field_leaves_the_rest_of_the_source(tmp_path, hiding, redact):
    run(tmp_path, {"email=x/d.log": jsonl([{"n": 1}])}, f"* | extend s = __source__ | {hiding}", redact=redact)
    assert rows(tmp_path / "default", "*")[0]["s"].endswith("/in/email=***/d.log")


BROKEN = ['{"a":1,"m":"cut here', '{"a":2} and more', '{"a":3,"n":12', '{"a":4 "b":5}', '{"a":5,"o":{"k']


@pytest.mark.parametrize(
    ("script", "redact", "expected"),
    [
        ("project-away a.pw", [], {"a": [{"n": 1}, [{}]]}),
        ("extend a.pw = mask(a.pw)", [], {"a": [{"n": 1}, [{}]]}),
        ("project all = a", ["a.pw"], {"all": [{"pw": "***", "n": 1}, [{"PW": "***"}]]}),
    ],
)
def test_a_path_into_an_array_is_hidden_in_every_element(tmp_path, script, redact, expected):
    event = {"a": [{"pw": "1", "n": 1}, [{"PW": "2"}]]}
    assert written(tmp_path, event, f"a.n=1 | {script}", redact=redact) == [expected]


def test_a_copy_keeps_nulls_and_the_text_of_broken_json(tmp_path):
    lines = ['{"a":0,"b":null}', *BROKEN]
    source = lay_out(tmp_path / "in", {"a": "".join(f"{line}\n" for line in lines)})
    for kind in ("rows", "jsonl", "parquet"):
        destinations = {"default": {"url": str(tmp_path / kind), "format": kind}}
        logscan.Transform({"name": kind, "source": source, "shards": 1, "destinations": destinations}).run(once=True)
    assert [row["__line__"] for row in rows(tmp_path / "rows", "select __line__")] == lines
    for query in ("*", "here"):
        assert rows(tmp_path / "rows", query) == rows(source, query) != []
    (plain,), (table,) = (tmp_path / "jsonl").rglob("*.gz"), (tmp_path / "parquet").rglob("*.parquet")
    assert list(map(json.loads, gzip.decompress(plain.read_bytes()).splitlines())) == [
        {"a": 0, "b": None},
        *({"a": number, "__line__": line} for number, line in enumerate(BROKEN, 1)),
    ]
    assert pyarrow.parquet.read_table(table)["__line__"].to_pylist() == [None, *BROKEN]


def test_json_that_is_cut_at_any_byte_is_redacted(tmp_path):
    event = {"a": 1, "u": {"pw": "Z" * 8}, "l": [["card", "ZZ"]], "card_2": {"x": 'Z"Z'}, "m": "x card=ZZ"}
    line = json.dumps(event)
    log = "".join(f"{line[:size]}\n" for size in range(len(line), 9, -1)) + f"{line} card=ZZ\n"
    status = run(tmp_path, {"a": log}, "*", redact=["u.pw", "card"], shards=1)
    assert status.total("events_out") == len(rows(tmp_path / "in", "*")) > 50
    assert "Z" not in json.dumps(rows(tmp_path / "default", "select __line__"))


def test_redact_masks_lines_folders_and_overlapping_columns(tmp_path):
    objects = {
        f"user={SECRET}/a.log": "a line with user=kim in it\n",
        "b.log": ACCESS.format("kim", "/a?x=1"),
        "c.csv": 'n,user\n5,"k""im"\n',
    }
    run(tmp_path, objects, "*", redact=["user", "uri_query"], shards=1)
    assert [row["__line__"] for row in rows(tmp_path / "default", "select __line__")] == [
        ACCESS.format("***", "***").strip(),
        '5,"***"',
        "a line with user=*** in it",
    ]
    assert SECRET not in json.dumps(rows(tmp_path / "default", "*"))


@pytest.mark.parametrize(
    ("folder", "hiding", "redact"),
    [
        (f"email={SECRET}", "project-away email", []),
        (f"email={SECRET}", "extend email = mask(email)", []),
        (SECRET, "project-away pw", []),
        (SECRET, "where true", ["pw"]),
        ("someone", "parse-regexp __source__, '/in/([^/]*)' as who | extend who = mask(who)", []),
        ("someone", "parse-regexp __source__, '/in/([^/]*)' as who", ["who"]),
        ("email_2=ab", "where true", ["email"]),
    ],
)
def test_a_hidden_value_is_masked_in_the_source(tmp_path, folder, hiding, redact):
    pieces = "f = regexp_extract(__source__, '/in/([^/]*)', 1), g = regexp_extract(__source__, '[^/]*$')"
    script = f"* | extend {pieces} | {hiding}"
    run(tmp_path, {f"{folder}/a.log": jsonl([{"pw": SECRET}])}, script, redact=redact, shards=1)
    name, equals, _ = folder.rpartition("=")
    assert rows(tmp_path / "default", "* | project f, g") == [{"f": f"{name}{equals}***", "g": "a.log"}]


@pytest.mark.parametrize(
    ("script", "hidden"),
    [
        ("extend h = mask(lower(email)) | project h", {"extend h": 1}),
        ("extend h = mask(emial) | project h", {"extend h": 0}),
        ("extend emial = mask(coalesce(emial, ''))", {"extend emial": 0}),
        ("extend b = mask_keys(b, 'pw, tokn')", {"mask_keys pw": 1, "mask_keys tokn": 0}),
        ('project-away -wildcard "car*", "ema*"', {"project-away car*": 0, "project-away ema*": 1}),
        ("extend email = mask(email) | extend c = upper(email)", {"extend email": 1}),
        ('project-away -wildcard "a.*"', {"project-away a.*": 0}),
        ("project-away user.card", {"project-away user.card": 0}),
        ("project-away a.user.card", {"project-away a.user.card": 1}),
    ],
)
def test_a_rule_counts_only_what_it_hid(tmp_path, script, hidden):
    log = [{"email": "e", "b": "pw=1 token=2", "a": {"user": {"card": 1}}}, {"b": "n=1"}]
    assert run(tmp_path, {"a": jsonl(log)}, f"* | {script}", shards=1).hidden == hidden


@pytest.mark.parametrize("names", ["pw", [1], [""], ["pw,card"], ["*"]])
def test_bad_names_to_redact(tmp_path, names):
    with pytest.raises(logscan.UsageError, match="redact"):
        written(tmp_path, {"a": 1}, "*", redact=names)


def test_a_change_of_redact_is_a_change_of_the_job(tmp_path):
    written(tmp_path, {"a": 1}, "*", redact=["a", "b"])
    written(tmp_path, {"a": 1}, "*", redact=["B", "a"])
    for names in (["a"], []):
        with pytest.raises(logscan.UsageError, match="redact changed"):
            written(tmp_path, {"a": 1}, "*", redact=names)


def test_rules_are_counted_and_an_idle_one_is_warned_of(tmp_path):
    log = [{"pw": "a", "items": [{"card": 1}], "x_1": 1}, {"message": "pw=b token=c"}, {"email": "e", "Token": 1}]
    lay_out(tmp_path / "in", {"a": jsonl(log)})
    script = '* | project-away -wildcard token, pasword, items.card, "x_*" | extend email = mask(email), n = 1'
    job = {"name": "j", "source": "in", "script": script, "redact": ["pw", "crad"], "destinations": {"default": "out"}}
    path = saved(tmp_path, job)
    counts = {"redact crad": 0, "redact pw": 2, "extend email": 1} | {
        f"project-away {name}": count for name, count in {"token": 2, "pasword": 0, "items.card": 1, "x_*": 1}.items()
    }
    transform = logscan.Transform(path)
    assert transform.preview()[-1]["hidden"] == transform.run(once=True).hidden == transform.status().hidden == counts
    for command in ("preview", "status"):
        result = cli("transform", command, path)
        assert [line.split("`")[1] for line in result.stderr.splitlines()] == ["redact crad", "project-away pasword"]
        assert any(json.loads(line).get("hidden") == counts for line in result.stdout.splitlines())
    with serving_metrics("127.0.0.1", 0, lambda: [transform.status()]) as port:
        assert 'rule="redact pw"} 2\n' in urllib.request.urlopen(f"http://127.0.0.1:{port}/metrics").read().decode()

    corrected = saved(tmp_path, job | {"script": "*", "redact": ["pw"]})
    logscan.Transform(corrected).run(once=True, on_change="go-on")
    assert logscan.Transform(corrected).status().warnings == []


def wrapped(chance, name, secret, depth):
    """A text with the secret in it, the stages that parse the field `source` down to it, and the field they give."""
    prefix = chance.choice(["", "", f"p{depth}_"])
    key = chance.choice([name, name.upper(), name.title()])
    spelt = chance.choice([key, f"\\u{ord(key[0]):04x}{key[1:]}"])
    members = f'{{"k{depth}": 1, "{spelt}": {json.dumps(secret, ensure_ascii=chance.random() < 0.5)}}}'
    options = [
        (members, f"parse-json -prefix='{prefix}' SOURCE", prefix + name),
        (f'{{"in": [{members}]}}', f"parse-json -path='$.in[0]' -prefix='{prefix}' SOURCE", prefix + name),
        (f"[{members},{members}]", f"expand-values -keep SOURCE as e{depth} | parse-json e{depth}", name),
        (json.dumps([secret, secret + "x"]), f"expand-values -keep SOURCE as {name}", name),
        (csv_line("a", secret, "z"), f"parse-csv SOURCE as a{depth}, {name}", name),
        (f"<{depth} {secret} {depth}>", f"parse-regexp SOURCE, '<{depth} (.*) {depth}>' as {name}", name),
        (f"k~1#{depth}{key}~{secret}", f"parse-kv -prefix='{prefix}' SOURCE, '#{depth}', '~'", prefix + name),
        (
            f"k=1&{key}={urllib.parse.quote(secret)}",
            f"parse-kv SOURCE, '&', '=' | extend {name} = url_decode({name})",
            name,
        ),
    ]
    return chance.choice(options)


def logged(chance, name, text):
    """A log whose events have this text in a field."""
    event = {"n": 1, name: text}
    container = {"log": json.dumps(event) + "\n", "stream": "stdout", "time": "2024-01-01T00:00:00Z"}
    return chance.choice(
        [
            {"a.jsonl": jsonl([event])},
            {"a.json": json.dumps([event], indent=1)},
            {"a.log": jsonl([container])},
            {"a.log": f"n=1 level=info {name}={json.dumps(text)}\n"},
            {"a.csv": f"n,{name}\n{csv_line(1, text)}\n"},
        ]
    )


def generated(chance, core):
    """A log, a script and the names to redact."""
    secret = chance.choice(["{}", "{}", "a {}", 'q"{}', "é/{}", "{}\\x", "a,{}"]).format(core)
    text, name, stages, hidden = secret, "pw", [], "pw"
    for depth in range(chance.choice([0, 1, 1, 1, 2, 2, 3])):
        text, stage, field = wrapped(chance, name, text, depth)
        if stages:
            stages[0] = stages[0].replace("SOURCE", field)
        else:
            hidden = field
        stages.insert(0, stage)
        name = f"body{depth}"
    if stages:
        stages[0] = stages[0].replace("SOURCE", name)
        copies = [f"copy = {name}", f"copy = concat('x ', {name})", f"copy = substr({name}, 2)", "copy = 1"]
        stages.insert(chance.choice([0, len(stages)]), f"extend {chance.choice(copies)}")
    if chance.random() < 0.2:
        stages.append("pack-fields -keep as packed")
    uses_redact = chance.random() < 0.4
    if chance.random() < 0.3:
        stages.append(f"project-rename moved = {hidden}")
        hidden = "moved"
    if uses_redact:
        hidings = ["where true", f"extend other = lower({hidden})", f"extend other = concat(n, {hidden})"]
    else:
        hidings = [
            f"project-away {hidden}",
            f'project-away -wildcard "{hidden[:-1]}*{hidden[-1]}"',
            f"extend {hidden} = to_hex(sha256({hidden}))",
            f"extend {hidden} = mask({hidden}, 1)",
            f"extend {hidden} = substr({hidden}, 1, 2)",
            f"extend {hidden} = if(n = 1, 'gone', {hidden})",
            f"extend {hidden} = '***'",
        ]
    stages.append(chance.choice(hidings))
    endings = [f"project n, {name}, {hidden}" if name != "pw" else "project n", "pack-fields as all", "extend z = 1"]
    stages += chance.sample(endings, chance.choice([0, 0, 1]))
    return logged(chance, name, text), " | ".join(["*", *stages]), ["pw"] if uses_redact else []


@pytest.mark.parametrize("seed", seeds(SEEDS, quick=5))
def test_a_planted_secret_is_in_no_byte_of_the_destination(tmp_path, seed):
    chance = random.Random(seed)
    core = chance.choice([f"zq{chance.getrandbits(40):010x}", str(chance.randrange(10**15, 10**16))])
    objects, script, redact = generated(chance, core)
    if redact:
        redact += NAMES
        objects |= {
            "b.log": ACCESS.format("-", f"/a?pw={core}&next=%2F%3FPW%3D{core}1"),
            "c.log": f"2026-01-02 10:00:00 INFO login Pw: {core}\n  at pw='{core} 2'\n",
            "d.log": jsonl([{"m": re.sub("[«»]", "", chance.choice(TEXTS)).replace("@", core)}]),
        }
    assert run(tmp_path, objects, script, redact=redact, shards=1).total("events_out") >= len(objects)
    assert core not in everything_in(tmp_path / "default"), (script, objects)
