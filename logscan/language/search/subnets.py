"""Search values that are subnets, such as `10.0.0.0/8`."""

from __future__ import annotations

import contextlib
import ipaddress
import re

from logscan.common.errors import StatementError
from logscan.functions import call
from logscan.functions.network import in_subnet
from logscan.functions.table import kernel_call
from logscan.plan.expressions import Expr, text
from logscan.plan.types import VARCHAR

_WITH_PORT_OR_ZONE = r"^(?:([0-9.]+):[0-9]+|\[([^\]%]+)(?:%[^\]]+)?\](?::[0-9]+)?|([^%]+)%\w+)$"


def is_subnet(written: str, is_quoted: bool) -> bool:
    """Whether a search value is a subnet.

    An address with an impossible prefix is refused, unless quotes make it text.
    """
    if re.fullmatch(r"[0-9.]+/255(?:\.[0-9]+){3}", written) and not is_quoted:
        with contextlib.suppress(ValueError):
            subnet = ipaddress.ip_network(written, strict=False)
            raise StatementError(f'A subnet takes a length, not a mask. Write {subnet}, or for the text "{written}".')
    if not (parts := re.fullmatch(r"([0-9A-Fa-f:.]+)/([0-9]{1,9})", written)):
        return False
    try:
        longest = ipaddress.ip_address(parts[1]).max_prefixlen
    except ValueError:
        return False
    if int(parts[2]) > longest and not is_quoted:
        raise StatementError(f'A subnet like this has at most {longest} bits. For the text, write "{written}".')
    return int(parts[2]) <= longest


def is_in(subnet: str, value: Expr) -> Expr:
    """Whether the whole value is an address in the subnet, with or without a port."""
    return call("is_subnet_of", text(subnet), call("regexp_replace", value, text(_WITH_PORT_OR_ZONE), text("$1$2$3")))


def has_address_in(subnet: str, value: Expr) -> Expr:
    """Whether any address in the value's text is in the subnet."""
    return in_subnet(kernel_call("$addresses_within", value, "addresses_within", type=VARCHAR), text(subnet))
