"""Everyday questions of three shapes of logs, in SQL, SPL and Splunk's SPL, each with its wording for the peers."""

from __future__ import annotations

from dataclasses import dataclass

from benchmarks import data, shapes


@dataclass(frozen=True)
class Question:
    shape: str
    name: str
    language: str
    logscan: str
    fields: str
    """What the peers read, as `path` or `path:int` or `path:double`. Their SQL calls each by its last part."""
    peers: str
    clickhouse: tuple[str, ...] = ()
    """ClickHouse's wordings, if it has its own."""
    needle: str = ""
    """Text that every match has, which a hand-tuned query searches for before it takes any field."""


def _count(shape: str, name: str, field: str, condition: str, needle: str, *peers: str) -> Question:
    """A count of the events that meet a condition. DuckDB's wording of it follows, and then ClickHouse's."""
    ours, *theirs = (f"select count(*) from log where {each}" for each in (condition, *peers))
    return Question(shape, name, "SQL", ours, field, theirs[0] if theirs else ours, tuple(theirs[1:]), needle)


def _sql(shape: str, name: str, fields: str, sql: str) -> Question:
    return Question(shape, name, "SQL", sql, fields, sql)


def _word(shape: str, language: str, statement: str) -> Question:
    """With no fields, the peers read `line`."""
    duckdb = r"select count(*) from log where regexp_matches(line, '(?i)\btimeout\b')"
    clickhouse = "select count(*) from log where hasTokenCaseInsensitive(line, 'timeout')"
    return Question(shape, "a common word, counted", language, statement, "", duckdb, (clickhouse,))


_CUSTOMERS = ", ".join(f"'c{number * 1999:06}'" for number in range(100))

QUESTIONS = (
    _count("access", "a rare phrase", "Content", f"Content like '%{data.RARE_PHRASE}%'", data.RARE_PHRASE),
    _word("access", "SPL", "timeout | stats count(*)"),
    _sql(
        "access",
        "filter, 40 groups",
        "Host Status:int",
        "select Host, count(*) from log where Status >= 500 group by Host",
    ),
    _sql(
        "access",
        "200,000 groups",
        "UserId Bytes:int Status:int",
        "select UserId, sum(Bytes), max(Status), count(*) from log group by UserId",
    ),
    Question(
        "access",
        "errors by hour",
        "SPL",
        "Status >= 500 | extend hour = __time__ - __time__ % 3600 | stats count(*) by hour",
        "Time Status:int",
        "select epoch(date_trunc('hour', Time::timestamp))::bigint, count(*) from log where Status >= 500 group by 1",
        (
            "select toUnixTimestamp(toStartOfHour(parseDateTimeBestEffort(Time, 'UTC'))), count(*) from log "
            "where Status >= 500 group by 1",
        ),
    ),
    Question(
        "access",
        "distinct addresses",
        "Splunk",
        "* | stats dc(ClientIp) by Region",
        "ClientIp Region",
        "select Region, count(distinct ClientIp) from log group by Region",
    ),
    _sql(
        "access",
        "the 10 slowest",
        "RequestId BeginTime:int EndTime:int",
        "select RequestId, EndTime - BeginTime as took from log order by took desc, RequestId limit 10",
    ),
    _count("orders", "a rare phrase", "msg", f"msg like '%{shapes.RARE_MESSAGE}%'", shapes.RARE_MESSAGE),
    _count(
        "orders",
        "a rare value in escaped JSON",
        "body",
        f"json_extract_scalar(body, '$.coupon') = '{shapes.RARE_COUPON}'",
        shapes.RARE_COUPON,
        f"json_extract_string(body, '$.coupon') = '{shapes.RARE_COUPON}'",
        f"JSONExtractString(body, 'coupon') = '{shapes.RARE_COUPON}'",
    ),
    _word("orders", "Splunk", "timeout | stats count"),
    _count("orders", "a list of 100", "customer", f"customer in ({_CUSTOMERS})", ""),
    _sql(
        "orders",
        "filter, 40 groups",
        "service status:int cents:int",
        "select service, count(*), sum(cents) from log where status >= 500 group by service",
    ),
    _sql(
        "orders",
        "200,000 groups",
        "customer cents:int millis:double",
        "select customer, sum(cents), max(millis), count(*) from log group by customer",
    ),
    Question(
        "orders",
        "errors by a nested field",
        "Splunk",
        "level=error | stats count max(millis) by http.method",
        "level millis:double http.method",
        "select method, count(*), max(millis) from log where level = 'error' group by method",
        needle="error",
    ),
    Question(
        "orders",
        "groups by a regular expression",
        "SPL",
        "* | extend api = regexp_extract(http.path, '^/api/v2/(\\w+)', 1) | stats count(*) by api",
        "http.path",
        "select regexp_extract(path, '^/api/v2/(\\w+)', 1), count(*) from log group by 1",
        ("select extract(path, '^/api/v2/(\\\\w+)'), count(*) from log group by 1",),
    ),
    _count("cloudtrail", "a rare action", "eventName", f"eventName = '{shapes.RARE_ACTION}'", shapes.RARE_ACTION),
    _sql("cloudtrail", "counts by action", "eventName", "select eventName, count(*) from log group by eventName"),
    Question(
        "cloudtrail",
        "who is denied most",
        "SQL",
        "select userIdentity.arn, count(*) as n from log where errorCode = 'AccessDenied' "
        "group by 1 order by n desc, 1 limit 10",
        "userIdentity.arn errorCode",
        "select arn, count(*) as n from log where errorCode = 'AccessDenied' group by 1 order by n desc, 1 limit 10",
        needle="AccessDenied",
    ),
    Question(
        "cloudtrail",
        "distinct addresses",
        "Splunk",
        "eventSource=s3.amazonaws.com | stats dc(sourceIPAddress) by awsRegion",
        "eventSource sourceIPAddress awsRegion",
        "select awsRegion, count(distinct sourceIPAddress) from log where eventSource = 's3.amazonaws.com' group by 1",
    ),
    Question(
        "cloudtrail",
        "bytes by bucket",
        "SPL",
        "* | extend bucket = requestParameters.bucketName "
        "| stats sum(additionalEventData.bytesTransferredOut) by bucket",
        "requestParameters.bucketName additionalEventData.bytesTransferredOut:int",
        "select bucketName, sum(bytesTransferredOut) from log group by 1",
    ),
)
