"""Finds what a listed term stands for, where a log would never spell it as the list does."""

from __future__ import annotations

import ipaddress
import re

_INVISIBLE = re.compile("[\u00ad\u200b\u200e\u200f\u202a-\u202e\u2060-\u2064\u2066-\u2069\ufeff]")
_JOINERS = re.compile("[\u200c\u200d]")
_DEFANGED = re.compile(r"(?i)[\[({](\.|dot|@|at|://|:|/)[\])}]|\bh(?:xx|\*\*|tx|xt)p(?=s?\[?:)|\bfxp(?=s?\[?:)")
_SIGNS = {"dot": ".", "at": "@"}
IPV4 = r"\d{1,3}(?:\.\d{1,3}){3}"
_SUBNET = re.compile(rf"{IPV4}/(?:\d\d?|{IPV4})|[\da-fA-F]*:[\da-fA-F:]+/\d{{1,3}}")
_RANGE = re.compile(rf"({IPV4}) ?- ?({IPV4})")

Address = ipaddress.IPv4Address | ipaddress.IPv6Address


def visible(text: str) -> str:
    """The text without the marks that come along when it is copied from a page, or when files are joined."""
    if text.isascii():
        return text
    text = _INVISIBLE.sub("", text)
    # Joiners are part of the spelling in Persian, the scripts of India and emoji.
    return plain if (plain := _JOINERS.sub("", text)).isascii() else text


def refanged(term: str) -> str:
    """`hxxp://a[.]example` as `http://a.example`, and a page's no-break space as a space."""

    def restored(found: re.Match[str]) -> str:
        if found[1]:
            return _SIGNS.get(found[1].lower(), found[1])
        return "ftp" if found[0].lower() == "fxp" else "http"

    live = _DEFANGED.sub(restored, term).replace("\xa0", " ")
    return live if any(map(str.isalnum, live)) else term


def address_bounds(term: str) -> tuple[Address, Address] | None:
    """The first and last address, if the term is a subnet or a range."""
    try:
        if _SUBNET.fullmatch(term):
            network = ipaddress.ip_network(term, strict=False)
            return network[0], network[-1]
        if ends := _RANGE.fullmatch(term):
            first, last = sorted(map(ipaddress.IPv4Address, ends.groups()))
            return first, last
    except ValueError:
        pass
    return None
