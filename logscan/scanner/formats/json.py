"""JSON, however it is laid out, and the wrappers that services put around events."""

from __future__ import annotations

import re

from logscan.scanner.formats.spec import Format, Head

DIGEST = Format("CloudTrail digest", "")
"""The format of CloudTrail's checksums of its log files. They have no events, and are not read."""

_CLOUDTRAIL = {each: Format("cloudtrail", "json", ("Records",), is_array=each) for each in (False, True)}
_DOCKER_PART_BYTES = 16 * 1024
_OPENS = re.compile(rb'(\[\s*)?\{\s*(?:"(?:[^"\\\n]|\\.)*"\s*:|\})')
_RECORDS = re.compile(rb'(\[\s*)?\{\s*"Records"\s*:\s*\[')
_AZURE = re.compile(
    rb'(\[\s*)?\{\s*"records"\s*:\s*\[\s*(?:\]\s*\}|\{.*?"(?:time|resourceId|operationName)")', re.DOTALL
)
_EMPTY_ARRAY = re.compile(rb"\[\s*\]\s*\Z")
_TOKEN = re.compile(rb'"(?:[^"\\]|\\.)*+"(\s*:)?|[\[\]{}]', re.DOTALL)


def _top_keys(head: Head, *wanted: bytes) -> bool:
    """Whether the first object has these keys itself, and not just somewhere inside."""
    if not all(map(head.first_object.__contains__, wanted)):
        return False
    depth, missing = 0, set(wanted)
    for token in _TOKEN.finditer(head.first_object):
        if token[1] and depth == 1:
            missing.discard(token[0][: token.start(1) - token.start()])
        if token[0] in (b"[", b"{"):
            depth += 1
        elif token[0] in (b"]", b"}"):
            depth -= 1
        if not missing or depth == 0:
            break
    return not missing


def opens_object(line: bytes) -> bool:
    return bool(_OPENS.match(line)) and line.startswith(b"{")


def is_array(head: Head) -> bool:
    return head.start.startswith(b"[")


def records(head: Head) -> Format | None:
    """CloudTrail's log files, which their first few bytes tell."""
    return _CLOUDTRAIL[is_array(head)] if _RECORDS.match(head.start) else None


def cloudtrail(head: Head, forced: bool) -> Format | None:
    if format := records(head):
        return format
    if _OPENS.match(head.start) and _top_keys(head, b'"digestStartTime"', b'"digestEndTime"'):
        return DIGEST
    return _CLOUDTRAIL[is_array(head)] if forced else None


def azure(head: Head, forced: bool) -> Format | None:
    is_one = forced or _AZURE.match(head.start)
    return Format("azure", "json", ("records",), is_array=is_array(head)) if is_one else None


def otlp(head: Head, forced: bool) -> Format | None:
    is_one = forced or (_OPENS.match(head.start) and _top_keys(head, b'"resourceLogs"'))
    return Format("otlp", "otlp", is_array=is_array(head)) if is_one else None


def is_cloudwatch(head: Head) -> bool:
    return bool(_OPENS.match(head.start)) and _top_keys(head, b'"logEvents"')


def is_docker(head: Head) -> bool:
    """Shippers write the same three keys as Docker with no newline to end a line, which is plain JSON."""
    if not (head.start.startswith(b'{"') and b'"log"' in head.first_object):
        return False
    ends_lines = re.search(rb'"log":\s*"(?:[^"\\]|\\[^n]|\\n(?!"))*+\\n"', head.data)
    is_long = len(head.lines[0]) > _DOCKER_PART_BYTES
    return bool(ends_lines or is_long) and _top_keys(head, b'"log"', b'"stream"', b'"time"')


def payload(head: Head, forced: bool) -> Format | None:
    """Detects JSON inside an envelope, where the reader of free text reads it."""
    is_json = forced or 2 * sum(map(opens_object, head.lines)) >= len(head.lines)
    return Format("json", "free") if is_json else None


def plain(head: Head, forced: bool) -> Format | None:
    if not (forced or _OPENS.match(head.start) or _EMPTY_ARRAY.match(head.start)):
        return None
    first, newline, rest = head.start.partition(b"\n")
    # A cut first line is no sign of indenting, if a record starts the next.
    has_own_line = (
        first.rstrip().endswith(b"}")
        or rest.lstrip(b"\r\n").startswith(b"{")
        or not first.rstrip().endswith((b"{", b",", b"[", b":"))
    )
    is_lines = not is_array(head) and bool(newline) and has_own_line and not first.rstrip().endswith(b"},")
    return Format("json", "lines") if is_lines else Format("json", "json", is_array=is_array(head))
