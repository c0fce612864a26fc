"""Cold scans of JSON lines, beside bare decompression, DuckDB and ClickHouse."""

from __future__ import annotations

from functools import partial
from pathlib import Path

from benchmarks import data, engines, measure
from benchmarks.engines import Question

_COUNT = "select count(*) as n from log where "

RARE_FILTERS = (
    Question(
        "rare `split_part`",
        ("Uri",),
        _COUNT + f"split_part(Uri, '#', 2) = '{data.RARE_FRAGMENT}'",
        clickhouse=(
            _COUNT + f"splitByChar('#', Uri)[2] = '{data.RARE_FRAGMENT}'",
            _COUNT + f"fragment(Uri) = '{data.RARE_FRAGMENT}'",
        ),
    ),
    Question("rare `like`", ("Content",), _COUNT + f"Content like '%{data.RARE_PHRASE}%'"),
    Question(
        "rare `json_extract_scalar`",
        ("Params",),
        _COUNT + f"json_extract_scalar(Params, '$.Schema') = '{data.RARE_SCHEMA}'",
        duckdb=(_COUNT + f"json_extract_string(Params, '$.Schema') = '{data.RARE_SCHEMA}'",),
        clickhouse=(_COUNT + f"JSONExtractString(Params, 'Schema') = '{data.RARE_SCHEMA}'",),
    ),
)
SMALL_GROUP_BY = Question(
    "filter, 40 groups", ("Host", "Status"), "select Host, count(*) as n from log where Status >= 500 group by Host"
)
LARGE_GROUP_BY = Question(
    "3 fields, 200,000 groups",
    ("UserId", "Bytes", "Status"),
    "select UserId, sum(Bytes) as b, max(Status) as s, count(*) as n from log group by UserId",
)


def run(root: Path, gigabytes: float, rounds: int) -> None:
    for codec, folder in data.access_logs(root, gigabytes).items():
        stored = sum(path.stat().st_size for path in folder.iterdir())
        measure.print_heading(
            f"{codec}: {engines.decompress_only(folder) / 1e6:,.0f} MB raw, {stored / 1e6:,.0f} MB stored",
            ["Query", "Decompress only", "logscan", "DuckDB", "ClickHouse", "Faster peer / logscan", "Peak MB"],
        )
        for question in (*RARE_FILTERS, SMALL_GROUP_BY, LARGE_GROUP_BY):
            runs = measure.best_agreeing(
                {
                    "logscan": engines.with_logscan(question, folder),
                    "duckdb": engines.with_duckdb(question, folder),
                    "clickhouse": engines.with_clickhouse(question, folder),
                }
            )
            times = measure.medians({"floor": partial(engines.decompress_only, folder), **runs}, rounds)
            ratio = min(times["duckdb"], times["clickhouse"]) / times["logscan"]
            peak = measure.peak_megabytes(folder, question.logscan)
            measure.print_row([question.name, *times.values(), f"{ratio:.2f}", f"{peak:.0f}"])
