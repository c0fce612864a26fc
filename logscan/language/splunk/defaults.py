"""The fields that Splunk gives every event: index, source and sourcetype. An event's own field wins."""

from __future__ import annotations

from collections.abc import Sequence

from logscan.common.line_layout import SHIPPED
from logscan.functions.comparison import is_in
from logscan.functions.conditions import all_of, any_of
from logscan.functions.splunk.values import as_text, first_of, is_set, sql, unless
from logscan.language.splunk import terms
from logscan.language.splunk.remainder import Flattened, field_of
from logscan.plan.edits import Pattern
from logscan.plan.expressions import OBJECT_BITS, Expr, Field, Form, integer, text
from logscan.plan.index_names import IndexNames
from logscan.plan.nodes import Requirement
from logscan.plan.types import BIGINT, UNCAST, VARCHAR

SOURCETYPES = {
    "json": ("_json", "json_no_timestamp"),
    "cloudtrail": ("aws:cloudtrail",),
    "cloudwatch": ("aws:cloudwatchlogs",),
    "otlp": (),
    "docker": (),
    "cri": (),
    **dict.fromkeys("azure kubectl compose lambda fluentd timestamps time cef leef".split(), ()),
    "combined": ("access_combined", "access_combined_wcookie", "access_common", "apache:access", "nginx:plus:access"),
    "vhost_combined": (),
    **dict.fromkeys(("alb", "nlb", "elb"), ("aws:elb:accesslogs",)),
    "s3access": ("aws:s3:accesslogs",),
    "w3c": ("iis", "ms:iis:auto"),
    "cloudfront": ("aws:cloudfront:accesslogs",),
    "vpcflow": ("aws:cloudwatchlogs:vpcflow",),
    "zeek": ("zeek", "bro"),
    "syslog": ("syslog", "linux_messages_syslog", "linux_secure"),
    "logfmt": (),
    "csv": (),
    "tsv": (),
    **dict.fromkeys(("multiline", "time", "timestamps", "lambda", "fluentd"), ("multiline", "log4j")),
    "text": ("text", "generic_single_line"),
}
SOURCETYPES |= {name: SOURCETYPES[base] for name, base in SHIPPED.items()}
SOURCETYPES["vpcflow-v2"] += SOURCETYPES["vpcflow"]
"""Splunk's names for each format. The first is the field's value, and the format's own name matches too.

Of a format in layers, the outermost gives the value, and any matches.
"""

_MUST_EXIST = {
    "host": "logscan takes the host only from the events themselves",
    **dict.fromkeys(("eventtype", "tag"), "Splunk's stored event types and tags are not supported"),
}


def value_of(name: str, scan: int, indexes: IndexNames) -> Expr:
    own = field_of(Flattened(scan), name)
    if name != "sourcetype":
        return first_of(own, as_text(_index(scan, indexes) if name == "index" else Field(scan, Form.SOURCE)))
    cases = " ".join(f"WHEN '{format}' THEN '{names[0]}'" for format, names in SOURCETYPES.items() if names)
    outermost = "split_part($0, '+', 1)"
    named = f"CASE {outermost} {cases} ELSE {outermost} END"
    return first_of(own, sql("sourcetype", named, Field(scan, Form.FORMAT), type=UNCAST))


def equal_to_any(name: str, written: Sequence[str], scan: int, indexes: IndexNames) -> Expr:
    own = field_of(Flattened(scan), name)
    if name == "source" or "*" in written:
        return terms.equal_to_any(value_of(name, scan, indexes), written)
    tests, is_default = [terms.equal_to_any(own, written)], unless(is_set(own))
    if name == "index" and (numbers := indexes.matching(written)):
        is_any = len(numbers) == len(indexes.names)
        tests.append(is_default if is_any else all_of([is_default, is_in(_number(scan), list(map(integer, numbers)))]))
    if name == "sourcetype" and (formats := _formats(written)):
        layered = [shape.format(format) for format in formats for shape in ("{}", "{}+*", "*+{}", "*+{}+*")]
        tests.append(all_of([is_default, terms.equal_to_any(Field(scan, Form.FORMAT), layered, minds_case=True)]))
    return any_of(tests)


def requirement(name: str, written: Sequence[str], indexes: IndexNames) -> Requirement | None:
    """What the source must have, for a test of this field to match anything."""
    start = (
        f"{' OR '.join(f'{name}={each}' for each in written)[:200]} can match nothing: no event has the field {name}"
    )
    if name in _MUST_EXIST:
        return Requirement(name, frozenset(), f"{start}, and {_MUST_EXIST[name]}.")
    if name == "index" and not indexes.matching(written):
        known = " or ".join(f"index={each}" for each in dict.fromkeys(indexes.names))
        return Requirement(name, frozenset(), f"{start}, and this source is {known}.")
    if name == "sourcetype" and "*" not in written:
        return Requirement(name, frozenset(_formats(written)), f"{start}, and the formats read were {{formats}}.")
    return None


def _index(scan: int, indexes: IndexNames) -> Expr:
    if len(set(names := indexes.names)) == 1:
        return text(names[0])
    choices = ", ".join(f"${number}" for number in range(1, len(names) + 1))
    return sql("index", f"[{choices}][$0 + 1]", _number(scan), *map(text, names), type=VARCHAR)


def _number(scan: int) -> Expr:
    """Which of the statement's sources an event is from."""
    return sql("$source_number", f"($0 >> {OBJECT_BITS})", Field(scan, Form.BLOCK), type=BIGINT)


def _formats(written: Sequence[str]) -> list[str]:
    """The formats that these sourcetypes stand for. Any name may also be that of a layout of the user's."""
    known = [format for format, names in SOURCETYPES.items() if _any_match(written, [format, *names])]
    return list(dict.fromkeys([*known, *(name.lower() for name in written)]))


def _any_match(patterns: Sequence[str], names: Sequence[str]) -> bool:
    return any(Pattern(pattern, "wildcard").matches(name) for pattern in patterns for name in names)
