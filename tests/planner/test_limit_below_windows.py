"""A limit goes below a window only where that changes no row."""

import pytest
from helpers import jsonl, lay_out, rows

from logscan.common.tuning import Tuning

SPLUNK = [
    f"* | {before} streamstats {options} list(n) as l, sum(n) as s, last(n) as p by k | head 7 {after}"
    for before, options, after in [
        ("", "", ""),
        ("sort k, -n |", "window=2 global=false", "| stats list(s)"),
        ("", "window=3 current=false", "| tail 2"),
        ("", "reset_on_change=true", ""),
        ("", 'reset_after="(n>25)"', ""),
        ("eventstats count as c |", "time_window=5s", ""),
    ]
]
SQL = [
    f"select n, {window} as w from log limit 2, 5"
    for window in [
        "row_number() over (partition by k)",
        "row_number() over (order by n desc)",
        "lead(n) over ()",
        "ntile(3) over ()",
        "count(*) over ()",
        "count(*) over (range unbounded preceding)",
        "sum(n) over (partition by k rows 2 preceding)",
        "sum(n) over (rows between 1 preceding and 1 following)",
    ]
]


@pytest.mark.parametrize("statement", SPLUNK + SQL)
def test_a_window_under_a_limit_gives_the_same_rows(tmp_path, statement):
    source = lay_out(tmp_path, {"a": jsonl({"ts": 1767225600 + n * 7 % 11, "n": n, "k": n % 3} for n in range(30))})
    dialect = "splunk" if statement in SPLUNK else "sls"
    found = rows(source, statement, dialect=dialect)
    assert found
    assert found == rows(source, statement, dialect=dialect, tuning=Tuning(is_optimised=False))
