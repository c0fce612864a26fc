"""The keys that a name in Athena's dialect matches, besides itself in any letter case.

Athena's names cannot hold `-`, so `_` stands for it. And AWS's table definitions call some columns otherwise than the
logs' own headers do.
"""

from __future__ import annotations

from typing import NamedTuple

from logscan.plan.expressions import FieldName, dotted


class Alias(NamedTuple):
    format: str
    """The start of the name of the formats in which it holds. Empty for all."""
    key: str

    def holds_in(self, format: str) -> bool:
        return format.rpartition("+")[2].startswith(self.format)


_KEYS = {
    "": (
        "cs_host=cs(Host) cs_referrer=cs(Referer) cs_referrer=cs_Referer cs_referer=cs(Referer) "
        "cs_user_agent=cs(User-Agent) cs_cookie=cs(Cookie) target_port_list=target:port_list"
    ),
    "alb": "lambda_error_reason=error_reason",
    "vpcflow": (
        "account=account-id interfaceid=interface-id sourceaddress=srcaddr destinationaddress=dstaddr "
        "sourceport=srcport destinationport=dstport numpackets=packets numbytes=bytes starttime=start endtime=end "
        "logstatus=log-status vpcid=vpc-id subnetid=subnet-id instanceid=instance-id tcpflags=tcp-flags "
        "pktsrcaddr=pkt-srcaddr pktdstaddr=pkt-dstaddr azid=az-id sublocationtype=sublocation-type "
        "sublocationid=sublocation-id pktsrcawsservice=pkt-src-aws-service pktdstawsservice=pkt-dst-aws-service "
        "flowdirection=flow-direction trafficpath=traffic-path"
    ),
    "cloudfront": (
        "location=x-edge-location bytes=sc-bytes request_ip=c-ip requestip=c-ip method=cs-method host=cs(Host) "
        "uri=cs-uri-stem status=sc-status referrer=cs(Referer) user_agent=cs(User-Agent) query_string=cs-uri-query "
        "cookie=cs(Cookie) result_type=x-edge-result-type request_id=x-edge-request-id host_header=x-host-header "
        "request_protocol=cs-protocol request_bytes=cs-bytes xforwarded_for=x-forwarded-for "
        "response_result_type=x-edge-response-result-type http_version=cs-protocol-version"
    ),
}
_ALIASES: dict[str, list[Alias]] = {}
for _format, _pairs in _KEYS.items():
    for _name, _key in (pair.split("=") for pair in _pairs.split()):
        _ALIASES.setdefault(_name, []).append(Alias(_format, _key))


def aliases_of(name: FieldName) -> list[Alias]:
    """The top-level keys that AWS's table definitions give this name."""
    return _ALIASES.get(name[0].text.lower(), []) if len(name) == 1 and name[0].is_athena else []


def matches_more(name: FieldName, format: str = "") -> bool:
    """Whether the name may match a key that it would not in the default dialect, in this format or in any."""
    has_alias = any(not format or alias.holds_in(format) for alias in aliases_of(name))
    return has_alias or any(part.is_athena and "_" in part.text for part in name)


def is_spelling_of(name: FieldName, key: str) -> bool:
    """Whether the key is the name but for its letter case and, in Athena's dialect, its hyphens."""
    written, key = dotted(name).lower(), key.lower()
    if not any(part.is_athena for part in name) or len(written) != len(key):
        return written == key
    return all(own == other or own + other == "_-" for own, other in zip(written, key, strict=True))
