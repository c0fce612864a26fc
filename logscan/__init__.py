"""SQL and SPL over raw compressed logs where they lie: S3, MinIO or a folder.

for row in logscan.query("s3://bucket/prefix", "select Host, count(*) as n where Status >= 500 group by 1"):
    print(row)
"""

# Nothing is imported here, so that the command can take charge of Ctrl-C first.
TYPE_CHECKING = False

if TYPE_CHECKING:
    from logscan.api.calls import (
        add_store,
        build_index,
        cache_status,
        check_format,
        clear_cache,
        connect,
        drop_index,
        estimate,
        explain,
        fields,
        histogram,
        index_status,
        ingest,
        list_stores,
        patterns,
        query,
        remove_store,
    )
    from logscan.api.result import Result
    from logscan.api.session import Session
    from logscan.common.errors import (
        BudgetError,
        ClusterError,
        IncompleteJob,
        IncompleteResult,
        LogscanError,
        QueryError,
        SourceError,
        StatementError,
        UsageError,
    )
    from logscan.common.report import Estimate, Problem, Report
    from logscan.cost.advice import advise_index
    from logscan.cost.comparison import compare_costs
    from logscan.cost.spending import cost_report
    from logscan.transform import Transform, transform_status

    __version__: str

__all__ = [
    "BudgetError",
    "ClusterError",
    "Estimate",
    "IncompleteJob",
    "IncompleteResult",
    "LogscanError",
    "Problem",
    "QueryError",
    "Report",
    "Result",
    "Session",
    "SourceError",
    "StatementError",
    "Transform",
    "UsageError",
    "add_store",
    "advise_index",
    "build_index",
    "cache_status",
    "check_format",
    "clear_cache",
    "compare_costs",
    "connect",
    "cost_report",
    "drop_index",
    "estimate",
    "explain",
    "fields",
    "histogram",
    "index_status",
    "ingest",
    "list_stores",
    "patterns",
    "query",
    "remove_store",
    "transform_status",
]

_MODULES = {
    **dict.fromkeys(
        ["BudgetError", "ClusterError", "IncompleteJob", "IncompleteResult", "LogscanError"], "common.errors"
    ),
    **dict.fromkeys(["QueryError", "SourceError", "StatementError", "UsageError"], "common.errors"),
    **dict.fromkeys(["Estimate", "Problem", "Report"], "common.report"),
    **dict.fromkeys(["Transform", "transform_status"], "transform"),
    "Result": "api.result",
    "Session": "api.session",
    "advise_index": "cost.advice",
    "compare_costs": "cost.comparison",
    "cost_report": "cost.spending",
}


def _main() -> None:
    """Starts the `logscan` command."""
    try:
        import importlib

        importlib.import_module("logscan.common.interrupts").exit_at_once()
    except KeyboardInterrupt:
        raise SystemExit(130) from None
    importlib.import_module("logscan.cli").main()


if not TYPE_CHECKING:

    def __getattr__(name: str) -> object:
        """Imports are most of the start-up time, so `logscan --help` does without them."""
        import importlib

        if name == "__version__":
            return globals().setdefault(name, importlib.import_module("importlib.metadata").version("logscan-engine"))
        if name not in __all__:
            raise AttributeError(f"module 'logscan' has no attribute {name!r}")
        return getattr(importlib.import_module(f"logscan.{_MODULES.get(name, 'api.calls')}"), name)

    def __dir__() -> list[str]:
        return __all__
