"""Runs the benchmarks and prints their tables as Markdown. Times are seconds."""

from __future__ import annotations

import argparse
import os
import platform
import tempfile
from importlib.metadata import version
from pathlib import Path

from benchmarks import (
    cliffs,
    cluster,
    console,
    context,
    costs,
    everyday,
    explore,
    first_hits,
    formats,
    investigation,
    layouts,
    nested,
    patterns,
    repeats,
    s3,
    scale,
    scan,
    search,
    small_objects,
    splunk,
    startup,
    terms,
    times,
    transform,
)

SUITES = {
    "everyday": everyday.run,
    "scan": scan.run,
    "one-object": scan.run_on_one_object,
    "explore": explore.run,
    "formats": formats.run,
    "layouts": layouts.run,
    "nested": nested.run,
    "patterns": patterns.run,
    "small-objects": small_objects.run,
    "context": context.run,
    "repeats": repeats.run,
    "investigation": investigation.run,
    "terms": terms.run,
    "times": times.run,
    "first-hits": first_hits.run,
    "costs": costs.run,
    "splunk": splunk.run,
    "transform": transform.run,
    "console": console.run,
    "search": search.run,
    "cluster": cluster.run,
    "startup": startup.run,
    "cliffs": cliffs.run,
    "scale": scale.run,
}
ON_REQUEST = {"s3": s3.run, "investigation-s3": investigation.run_from_s3}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--suite", action="append", choices=SUITES | ON_REQUEST, help="default: all but those that need S3"
    )
    parser.add_argument("--gigabytes", type=float, default=1)
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--data", type=Path, default=Path("build/bench"), help="where the generated logs are kept")
    args = parser.parse_args()
    versions = ", ".join(f"{name} {version(name)}" for name in ("logscan-engine", "duckdb", "chdb-core"))
    print(f"{platform.machine()}, {os.cpu_count()} cores, Python {platform.python_version()}, {versions}")
    with tempfile.TemporaryDirectory() as home:
        os.environ["LOGSCAN_HOME"] = home
        for suite in args.suite or SUITES:
            (SUITES | ON_REQUEST)[suite](args.data.resolve(), args.gigabytes, args.rounds)


if __name__ == "__main__":
    main()
