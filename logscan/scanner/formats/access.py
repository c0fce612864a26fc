"""Access and flow logs, whose columns are fixed or named in a header.

kernel/formats/columns.h has the notation for a column's parts, and fixed_line.h that for its type.
"""

from __future__ import annotations

import re
from functools import partial
from typing import NamedTuple

from logscan.scanner import _kernel
from logscan.scanner.formats.spec import Detector, Format, Head, kernel_spec_of

_APACHE_TIME = rb"\[\d\d?/\w{3}/\d{4}:[^\]]+\]"
_ISO_TIME = rb"\d{4}-\d\d-\d\dT[\d:.]+Z?"
_WEB_START = re.compile(rb"[\da-f.:]{3,} - \S+ " + _APACHE_TIME + rb' .*"[A-Z]+ \S+ HTTP/')
_CLIENT = "client:port=address:client_ip,client_port/address"
_REQUEST = "request=request:request_verb,request_url,request_proto/quoted"
_COMBINED = "clientip ident user req_time =request:method,uri,version,uri_path,uri_query status bytes referer useragent"
_TIMES_AND_CODES = (
    "request_processing_time/number {0}_processing_time/number response_processing_time/number "
    "elb_status_code/status {0}_status_code/status received_bytes/number sent_bytes/number"
)


class _Layout(NamedTuple):
    """A format whose columns are fixed."""

    name: str
    line_start: bytes
    """A pattern that its lines start with. Their values must also fit the columns."""
    time_column: str
    columns: str


_FIXED = (
    _Layout(
        "s3access",
        rb"[0-9a-f]{16,} \S+ " + _APACHE_TIME + rb" \S+ ",
        "time",
        "bucket_owner bucket time remote_ip requester request_id operation key request_uri/quoted http_status/status "
        "error_code/word bytes_sent/number object_size/number total_time/number turn_around_time/number "
        "referer/quoted user_agent/quoted version_id/word host_id/word signature_version/word "
        "cipher_suite authentication_type host_header tls_version access_point_arn acl_required source_region",
    ),
    _Layout(
        "vhost_combined",
        rb"[^\s,]+ (?:[\d.]{7,15}|\w*:[\w:.]+|[\w-]+\.[\w.-]+(?= - \S+ \[))[ ,]",
        "req_time",
        f"vhost {_COMBINED}",
    ),
    _Layout("combined", rb"\S", "req_time", _COMBINED),
    _Layout(
        "alb",
        rb"(?:https?|h2|grpcs|wss?) " + _ISO_TIME + rb" \S+ \S+:\d+ ",
        "time",
        f"type time elb {_CLIENT} target:port=address:target_ip,target_port/word "
        f"{_TIMES_AND_CODES.format('target')} "
        f"{_REQUEST} user_agent/quoted ssl_cipher/word ssl_protocol/word target_group_arn/word trace_id/quoted "
        "domain_name chosen_cert_arn matched_rule_priority request_creation_time actions_executed redirect_url "
        "error_reason target:port_list target_status_code_list classification classification_reason conn_trace_id "
        "transformed_host transformed_uri request_transform_status",
    ),
    _Layout(
        "nlb",
        rb"tls \d\.\d " + _ISO_TIME + rb" \S+ ",
        "time",
        f"type version time elb listener {_CLIENT} destination:port=address:destination_ip,destination_port/address "
        "connection_time/number tls_handshake_time/number received_bytes/number sent_bytes/number "
        "incoming_tls_alert chosen_cert_arn "
        "chosen_cert_serial tls_cipher tls_protocol_version tls_named_group domain_name alpn_fe_protocol "
        "alpn_be_protocol alpn_client_preference_list tls_connection_creation_time",
    ),
    _Layout(
        "elb",
        _ISO_TIME + rb" \S+ \S+:\d+ \S+ -?[\d.]+ -?[\d.]+ -?[\d.]+ ",
        "time",
        f"time elb {_CLIENT} backend:port=address:backend_ip,backend_port/word {_TIMES_AND_CODES.format('backend')} "
        f"{_REQUEST} user_agent/quoted ssl_cipher/word ssl_protocol/word",
    ),
)
_TIMED_IN_BRACKETS = ("s3access", "vhost_combined", "combined")
_VPC_NAMES = frozenset(b"account-id interface-id srcaddr dstaddr srcport dstport log-status vpc-id pkt-srcaddr".split())


def _fixed(format: Format, start: re.Pattern[bytes], head: Head, forced: bool) -> Format | None:
    if not forced and format.name in _TIMED_IN_BRACKETS and not head.has_brackets:
        return None
    # Lines that are plainly a web server's are read as such even if they do not fit, so that a note names them.
    if forced or (format.name == "combined" and head.mostly(_WEB_START)):
        return format

    def count_fitting(lines: list[bytes]) -> int:
        started = b"\n".join(filter(start.match, lines))
        return _kernel.count_fitting(kernel_spec_of(format), started) if started else 0

    if format.name not in head.verdicts:
        head.verdicts[format.name] = head.half_pass(count_fitting)
    return format if head.verdicts[format.name] else None


def _w3c(head: Head, forced: bool) -> Format | None:
    header = next((line for line in head.comments if line[:8].lower() == b"#fields:"), None)
    if header is None and not forced:
        return None
    return Format("cloudfront" if header and b"x-edge-location" in header else "w3c", "headed", time_column="time")


def _zeek(head: Head, forced: bool) -> Format | None:
    is_zeek = forced or any(line.startswith(b"#fields\t") for line in head.comments)
    return Format("zeek", "headed", time_column="ts") if is_zeek else None


def _vpc_flow(head: Head, forced: bool) -> Format | None:
    """Detects a flow log by its header. Users choose and order the columns, so any one distinctive name will do."""
    first = head.lines[0]
    is_flow = forced or (re.fullmatch(rb"[a-z0-9 -]+", first) and _VPC_NAMES.intersection(first.split()))
    return Format("vpcflow", "headed", time_column="start", delimiter=" ") if is_flow else None


DETECTORS: dict[str, Detector] = {
    "w3c": _w3c,
    "cloudfront": _w3c,
    "zeek": _zeek,
    "vpcflow": _vpc_flow,
    **{
        layout.name: partial(
            _fixed,
            Format(layout.name, "access", tuple(layout.columns.split()), layout.time_column),
            re.compile(layout.line_start),
        )
        for layout in _FIXED
    },
}


def overlapping_fields() -> set[tuple[str, str]]:
    """The pairs of a field and another that is a part of it, in any format."""
    pairs = {("request_uri", "key"), ("target:port_list", "target:port"), ("target:port_list", "target_ip")}
    pairs.add(("forwarded_for", "clientip"))
    for layout in _FIXED:
        for whole, parts in re.findall(r"(\S*)=\w+:([^\s/]+)", layout.columns):
            names = parts.split(",")
            # A request's target has a path and a query.
            pairs |= {(whole, part) for part in names if whole} | {(names[1], part) for part in names[3:]}
    return pairs
