"""URLs and IP addresses"""

from __future__ import annotations

import ipaddress
import re
from functools import partial

from logscan.functions.arrays import array
from logscan.functions.table import call, declarer, kernel_call, once
from logscan.plan import types
from logscan.plan.expressions import Call, Expr, Literal, Template, integer, text
from logscan.plan.properties import Property
from logscan.plan.types import BIGINT, BOOLEAN, VARCHAR

define = declarer(__name__)

# What java.net.URI refuses, and so Trino gives NULL for.
_NOT_A_URL = r"""[\x00-\x20\x7f-\x9f"<>\\^`{|}\p{Z}]|%($|[^0-9a-fA-F]|.$|.[^0-9a-fA-F])|#.*#|^:|^[^/?#:]*:(//)?$"""
_START = "^(?:[a-zA-Z][a-zA-Z0-9+.-]*:)?"
_HOST = r"\[[0-9a-fA-F:.]+\]|[a-zA-Z0-9](?:[a-zA-Z0-9.-]*[a-zA-Z0-9.])?"
_URL_PARTS = {
    "protocol": "^([a-zA-Z][a-zA-Z0-9+.-]*):",
    "host": _START + rf"//(?:[^/?#@]*@)?({_HOST})(?::\d*)?(?:[/?#]|$)",
    "port": _START + rf"//(?:[^/?#@]*@)?(?:{_HOST}):(\d{{1,9}})(?:[/?#]|$)",
    "path": "^(?:[a-zA-Z][a-zA-Z0-9+.-]*:[^/].*|(?:[a-zA-Z][a-zA-Z0-9+.-]*:)?(?://[^/?#]*)?([^?#]*))",
    "query": r"^(?:[a-zA-Z][a-zA-Z0-9+.-]*:[^/].*|[^?#]*\?([^#]*))",
    "fragment": "#(.*)",
}
_PRIVATE = "10.0.0.0/8 172.16.0.0/12 192.168.0.0/16 100.64.0.0/10 127.0.0.0/8 169.254.0.0/16 ::1/128 fc00::/7 fe80::/10"
_MAPPED = f"6{0xFFFF:096b}"
"""How the bits of an IPv4 address start where it is written as an IPv6 one."""
# A subnet's bits start with 4 or 6, and so can be found only at the start of an address's.
_IN_SUBNET = Template("contains($0, $1)", properties=Property.IN_SUBNET)


def _raw_part(part: str, url: Expr) -> Expr:
    template = Template("CASE WHEN NOT regexp_matches($0, $1) THEN regexp_extract($0, $2, 1) END")
    return Call(f"url_extract_{part}", (url, text(_NOT_A_URL), text(_URL_PARTS[part])), template, type=VARCHAR)


def _percent_decoded(value: Expr, result: types.Type = VARCHAR) -> Expr:
    return kernel_call("$percent_decoded", value, "percent_decoded", type=result)


def _form_decoded(value: Expr, result: types.Type = VARCHAR) -> Expr:
    return _percent_decoded(call("replace", value, text("+"), text(" ")), result)


def _decoded_part(part: str, url: Expr) -> Expr:
    return _percent_decoded(_raw_part(part, url))


def _port(url: Expr) -> Expr:
    return Call("$port", (_raw_part("port", url),), Template("TRY_CAST($0 AS BIGINT)"), type=BIGINT)


def _parameter(url: Expr, name: Expr) -> Expr:
    sql = "substring(list_filter(string_split($0, '&'), lambda v: string_split(v, '=')[1] = $1)[1], length($1) + 2)"
    return _form_decoded(Call("$parameter", (_raw_part("query", url), name), Template(sql), type=VARCHAR), url.type)


def _url_decode(value: Expr) -> Expr:
    message = "'Cannot decode ''' || left($0, 200) || ''' as a URL. Use try(…) to get NULL instead.'"
    template = Template("$1", message=message, strict=False)
    return once(value, lambda value: Call("url_decode", (value, _form_decoded(value)), template, type=VARCHAR))


def _bits(address: Expr) -> Expr:
    """`4` or `6`, then a character for each bit of the address or of the subnet's prefix."""
    return kernel_call("$address_bits", address, "address_bits", type=VARCHAR)


def _constant_bits(subnet: Expr, must_be_first_address: bool = False) -> str | None:
    """The same while compiling, for a constant subnet in the usual spelling."""
    if not (isinstance(subnet, Literal) and re.fullmatch(r"[0-9a-fA-F:.]+/[0-9]{1,3}", str(subnet.value))):
        return None
    try:
        network = ipaddress.ip_network(str(subnet.value), strict=must_be_first_address)
    except ValueError:
        return None
    bits = f"{network.version}" + f"{network.network_address:b}"[: network.prefixlen]
    return bits.replace(_MAPPED, "4")


def in_subnet(addresses: Expr, subnet: Expr) -> Expr:
    """Whether the subnet holds any of the addresses, which are given as bits."""
    if bits := _constant_bits(subnet):
        return Call("$in_subnet", (addresses, text(bits)), _IN_SUBNET, type=BOOLEAN)
    return Call("$in_subnet", (addresses, _bits(subnet)), Template(_IN_SUBNET.sql), type=BOOLEAN)


def _address(bits: Expr) -> Expr:
    return kernel_call("$address_text", bits, "address_text", type=VARCHAR)


def _domain(address: Expr) -> Expr:
    prefixes = (str(_constant_bits(text(subnet))) for subnet in _PRIVATE.split())
    sql = f"CASE regexp_matches($0, '^({'|'.join(prefixes)})') WHEN true THEN 'intranet' WHEN false THEN 'internet' END"
    return Call("ip_to_domain", (_bits(address),), Template(sql), type=VARCHAR)


def _prefix(address: Expr, size: Expr) -> Expr:
    template = Template("CASE WHEN $1 BETWEEN 0 AND length($0) - 1 THEN left($0, $1 + 1) END")
    start = _address(Call("$prefix_bits", (_bits(address), size), template, type=VARCHAR))
    return Call("ip_prefix", (start, size), Template("($0 || '/' || $1)"), type=VARCHAR)


def _is_subnet_of(subnet: Expr, inner: Expr) -> Expr:
    return in_subnet(_bits(inner), subnet)


def _contains(subnet: Expr, address: Expr) -> Expr:
    """As in Trino, an IPv4 subnet must start at its first address, and IPv6 subnets hold no IPv4 address."""
    bits = Call("$unmapped", (address,), Template(f"regexp_replace($0, '^{_MAPPED}', '4')"), type=VARCHAR)
    if _constant_bits(subnet, must_be_first_address=True):
        return in_subnet(bits, subnet)
    template = Template(
        "starts_with($3, $1)",
        "$0 IS NOT NULL AND ($1 IS NULL OR NOT contains($0, '/') OR ($1 LIKE '4%' AND rpad($1, 33, '0') <> $2))",
        "'Cannot read ''' || left($0, 200) || ''' as a subnet. Write its first address and size, as in 10.1.0.0/16.'",
    )
    start = _bits(call("split_part", subnet, text("/"), integer(1)))
    return Call("contains", (subnet, _bits(subnet), start, bits), template, type=BOOLEAN)


def _first(subnet: Expr) -> Expr:
    return _address(_bits(subnet))


def _last(subnet: Expr) -> Expr:
    return _address(call("concat", _bits(subnet), text("1" * 128)))


def _range(subnet: Expr) -> Expr:
    ends = array([_first(subnet), _last(subnet)])
    return Call("ip_subnet_range", (ends,), Template("CASE WHEN $0[1] IS NOT NULL THEN $0 END"), type=ends.type)


for _part in ("protocol", "host"):
    define(f"url_extract_{_part}", f"The {_part}, or ''. NULL if it is not a URL.").rule(
        "varchar -> varchar", partial(_raw_part, _part)
    )
for _part in ("path", "query", "fragment"):
    define(f"url_extract_{_part}", f"The {_part} with its % escapes decoded, or ''.").rule(
        "varchar -> varchar", partial(_decoded_part, _part)
    )
define("url_extract_port", "The port, or NULL.").rule("varchar -> bigint", _port)
define("url_extract_parameter", "The first query parameter of this name, decoded.").rule("S, varchar -> S", _parameter)
define("url_decode", "Decodes % escapes, and `+` as a space.").rule("varchar -> varchar", _url_decode)
define("url_encode", "Encodes as a form does, with `+` for a space.").sql(
    "varchar -> varchar", "replace(replace(replace(url_encode($0), '%20', '+'), '%2A', '*'), '~', '%7E')"
)
define(
    "ip_to_domain",
    "`intranet` for a private, shared, loopback or link-local address, else `internet`. NULL for what is no address.",
).rule("varchar -> varchar", _domain)
define("ip_prefix", "The subnet of so many bits that holds the address, as in `10.1.0.0/16`.").rule(
    "varchar, bigint -> varchar", _prefix
)
define("is_subnet_of", "Whether the first, a subnet, holds the second, an address or subnet.").rule(
    "varchar, varchar -> boolean", _is_subnet_of
)
define("ip_subnet_min", "A subnet's first address.").rule("varchar -> varchar", _first)
define("ip_subnet_max", "A subnet's last address.").rule("varchar -> varchar", _last)
define("ip_subnet_range", "A subnet's first and last addresses.").rule("varchar -> array(varchar)", _range)
define("contains").rule("varchar, ipaddress -> boolean", _contains)
