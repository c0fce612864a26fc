"""Envelopes: how each is known, and what is inside it. kernel/formats/envelopes.h has their readers."""

from __future__ import annotations

import dataclasses
import itertools
import re
from collections.abc import Callable, Iterable
from functools import partial
from typing import NamedTuple

import msgspec

from logscan.scanner.formats import json, text
from logscan.scanner.formats.spec import HEAD_BYTES, Detector, Format, Head

_SAMPLE_PAYLOADS = 100

_LEVEL = rb"(?i:trace|debug|info|notice|warn|warning|error|fatal|critical)\b"
_ISO_TIME = rb"\d{4}-\d\d-\d\dT[\d:.]+(?:Z|[+-][\d:]+)"
_ANY_ISO_TIME = rb"\d{4}[-/]\d\d[-/]\d\d[T ]\d\d:\d\d[\d:.,]*(?:Z| ?[+-]\d\d:?\d\d)?"
_SYSLOG_TIME = rb"(?:[A-Z][a-z]{2} +\d\d? \d\d:\d\d:\d\d[.\d]*(?: (?:19|20)\d\d)?|" + _ISO_TIME + rb")"
_STRUCTURED = rb'(?=\{\s*"|L?[CE]EF:)'
_TAG = rb"(?:[^\s:\[]+(?:\[\d+\])?:(?: |$)|(?:\S+ ){1,3}\S+\[\d+\]:)"
# `2026-01-02T03:04:05Z INFO main: started` has the same shape as rsyslog's lines, but no host is called INFO.
_SYSLOG = re.compile(rb"<\d{1,3}>|%s (?!%s)(?:[\w.:-]+ )?(?:%s|%s)" % (_SYSLOG_TIME, _LEVEL, _STRUCTURED, _TAG))
_SYSLOG_WITH_HOST = re.compile(rb"%s (?!%s)[\w.-]+ %s" % (_ISO_TIME, _LEVEL, _TAG))
_SYSLOG_HEADER = re.compile(
    rb'(?:<\d+>1 (?:\S+ ){5}(?:(?:\[(?:[^]"]|"(?:[^"\\]|\\.)*")*+\])++|\S+) ?(?:\xef\xbb\xbf)?'
    rb"|(?:<\d+> ?)?%s +(?:(?:\S+ )??(?:%s|%s)|\S+)|<\d+>)\s*(?:@cee:\s*)?" % (_SYSLOG_TIME, _STRUCTURED, _TAG)
)
_CRI = re.compile(rb"\d{4}-\d\d-\d\dT\S+ std(?:out|err) ([FP])(?::\S*)?(?: |$)")
_KUBECTL = re.compile(rb"\[pod/[^\s\]]+\](?: |$)")
_COMPOSE = re.compile(rb"(?!%s)[A-Za-z][\w.@-]* +\|(?: |$)" % _LEVEL)
_REPLICA = re.compile(rb"\S+(?:[-_]\d+|@\S+) +\|")
_TABLE_ROW = re.compile(rb"[^|]*\|[^|{]* \|")
_TIME = re.compile(rb"(?:%s|\[%s\])[ \t]" % (_ANY_ISO_TIME, _ANY_ISO_TIME))
_TIMESTAMP = re.compile(_ISO_TIME + rb"(?: |$)")
_NANOSECONDS = re.compile(rb"\S{19}\.\d{9}\D")
_FRAME = re.compile(rb'\s+(?:at |File "|from |/)')
_FLUENTD = re.compile(rb"%s(?:\t(?!%s\t)[\w.@-]+\t|(?<=[+-]\d{4}) (?!%s:)[\w.@-]+: )" % (_ANY_ISO_TIME, _LEVEL, _LEVEL))
_LAMBDA = re.compile(rb"(?:\[[A-Z]+\]\t)?%s\t(?:[\da-f-]{36}|undefined)\t(?:[A-Z]{1,8}\t)?" % _ISO_TIME)
_LAMBDA_PLATFORM = re.compile(rb"(?:START|END|REPORT) RequestId: |INIT_(?:START|REPORT) ")
_LOG = re.compile(rb'"log":\s*("(?:[^"\\]|\\.)*+")')
_MESSAGE = re.compile(rb'"message":\s*("(?:[^"\\]|\\.)*+")')
_ANY_PREFIX = re.compile(b"|".join(each.pattern for each in (_CRI, _KUBECTL, _COMPOSE, _FLUENTD, _TIME, _SYSLOG)))
"""Most logs have none of the prefixes that `_starts_most` is asked about, which one pass shows."""


class Envelope(NamedTuple):
    """What detection knows of one envelope."""

    is_around: Callable[[Head], bool]
    payloads: Callable[[Head], Iterable[bytes]]
    """The lines inside it, in order."""
    names: str
    """The names of its fields, which search terms can find though no line has them."""
    is_on_each_line: bool = False
    """Whether a stack trace has it on every line. If not, it starts each event."""
    has_streams: bool = False
    needs_structure: bool = False
    """Whether, around free text, it is only the start of a line like any other."""

    def inside(self, head: Head) -> Head:
        lines = itertools.islice(self.payloads(head), _SAMPLE_PAYLOADS)
        return dataclasses.replace(head, data=b"".join(line + b"\n" for line in lines)).without_codes()


def _after(prefix: re.Pattern[bytes], head: Head) -> Iterable[bytes]:
    whole = head.data if len(head.data) < HEAD_BYTES else head.data[: head.data.rfind(b"\n")]
    lines = (line.rstrip(b"\r") for line in whole.split(b"\n", 4 * _SAMPLE_PAYLOADS)[: 4 * _SAMPLE_PAYLOADS])
    return (line[match.end() :] for line in lines if (match := prefix.match(line)))


def _starts_most(prefix: re.Pattern[bytes], head: Head) -> bool:
    return head.mostly(_ANY_PREFIX) and head.mostly(prefix)


def _prefix(pattern: re.Pattern[bytes], names: str) -> Envelope:
    return Envelope(partial(_starts_most, pattern), partial(_after, pattern), names)


def _cri_payloads(head: Head) -> Iterable[bytes]:
    """Of a line in parts, the first shows the format."""
    open_streams: set[bytes] = set()
    for line in head.lines:
        if match := _CRI.match(line):
            stream = match[0].split()[1]
            if stream not in open_streams:
                yield line[match.end() :]
            if match[1] == b"P":
                open_streams.add(stream)
            else:
                open_streams.discard(stream)


def _strings(member: re.Pattern[bytes], head: Head) -> Iterable[bytes]:
    for match in member.finditer(head.data):
        try:
            yield msgspec.json.decode(match[1], type=str).encode()
        except ValueError:
            yield match[1][1:-1]


def _docker_payloads(head: Head) -> Iterable[bytes]:
    return b"".join(itertools.islice(_strings(_LOG, head), _SAMPLE_PAYLOADS)).splitlines()


def _cloudwatch_payloads(head: Head) -> Iterable[bytes]:
    return (message.partition(b"\n")[0] for message in _strings(_MESSAGE, head) if not message.startswith(b"CWL "))


def _is_compose(head: Head) -> bool:
    """A table drawn with bars has the same start. Compose numbers its containers, or else pads their names."""
    if not _starts_most(_COMPOSE, head):
        return False
    if head.mostly(_REPLICA):
        return True
    bars = {line.index(b"|") for line in head.lines if _COMPOSE.match(line)}
    is_aligned = len(bars) == 1 and any(b"  |" in line for line in head.lines)
    has_json = any(map(json.opens_object, _after(_COMPOSE, head)))
    return (is_aligned or has_json) and not head.mostly(_TABLE_ROW)


def _is_timestamps(head: Head) -> bool:
    """Docker and kubectl write nanoseconds. A shorter time is theirs if another or a stack's frame follows."""
    if not all(map(_TIMESTAMP.match, head.lines)) or head.mostly(_SYSLOG_WITH_HOST):
        return False
    if all(map(_NANOSECONDS.match, head.lines)):
        return True
    return any(_FRAME.match(payload) or _TIME.match(payload) for payload in _after(_TIMESTAMP, head))


def _is_lambda(head: Head) -> bool:
    if b"\t" not in head.data and head.initials.isdisjoint(b"SERI"):  # As the platform's own lines start.
        return False
    own = list(itertools.filterfalse(_LAMBDA_PLATFORM.match, head.lines))
    return any(map(_LAMBDA.match, own)) or 2 * len(own) <= len(head.lines)


ENVELOPES = {
    "cloudwatch": Envelope(json.is_cloudwatch, _cloudwatch_payloads, ""),
    "docker": Envelope(json.is_docker, _docker_payloads, "message", is_on_each_line=True, has_streams=True),
    "cri": Envelope(
        partial(_starts_most, _CRI), _cri_payloads, "message stream time", is_on_each_line=True, has_streams=True
    ),
    "kubectl": _prefix(_KUBECTL, "message pod container")._replace(is_on_each_line=True, has_streams=True),
    "compose": Envelope(
        _is_compose, partial(_after, _COMPOSE), "message container", is_on_each_line=True, has_streams=True
    ),
    "lambda": Envelope(_is_lambda, partial(_after, _LAMBDA), "message time requestId level"),
    "fluentd": _prefix(_FLUENTD, "message time tag")._replace(needs_structure=True),
    "timestamps": Envelope(_is_timestamps, partial(_after, _TIMESTAMP), "message time", is_on_each_line=True),
    "time": _prefix(_TIME, "message time")._replace(needs_structure=True),
    "syslog": Envelope(partial(_starts_most, _SYSLOG), partial(_after, _SYSLOG_HEADER), ""),
}
"""The envelopes, in the order in which they are tried."""


def _detect(name: str, head: Head, forced: bool) -> Format | None:
    if not forced and not ENVELOPES[name].is_around(head):
        return None
    return Format(name, text.FREE.reader, is_array=name == "cloudwatch" and json.is_array(head), envelopes=(name,))


DETECTORS: dict[str, Detector] = {name: partial(_detect, name) for name in ENVELOPES}
"""Each gives the envelope around free text. `detect` then looks inside."""
