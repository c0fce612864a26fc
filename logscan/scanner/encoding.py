"""Raw bytes to lines of UTF-8, or the finding that an object is no log."""

from __future__ import annotations

import codecs
import re
from collections.abc import Generator, Iterator

from logscan.common.errors import UsageError
from logscan.common.signals import STALL
from logscan.scanner.codecs import has_line_break, peek
from logscan.storage import Unreadable

_HEAD_BYTES = 4096
HOLE = bytes(8)
"""How a log starts that was truncated under a writer that does not append, as with `program > app.log`."""
KIND_BYTES = 265
"""How many raw bytes tell an object's kind."""
TAR, ZIP, PARQUET = "a tar archive", "a zip archive", "Parquet"
_KINDS = {
    ZIP: re.compile(rb"PK(\x03\x04|\x05\x06|\x07\x08PK)"),
    PARQUET: re.compile(rb"PAR1[\x00-\x08\x0e-\x1f]|PAR[1E].{3}\x00", re.DOTALL),
    TAR: re.compile(rb".{257}ustar(\x00|  \x00)", re.DOTALL),
}
_NOT_READ = {
    "it is UTF-16 with no byte order mark. Say --encoding utf-16-le or utf-16-be": re.compile(
        rb"([\t-~]\x00){6}|(\x00[\t-~]){6}"
    ),
    "it is a PDF, which logscan does not read": re.compile(rb"%PDF-\d"),
}
_BINARY = "it is binary data, not a log"
_CONTROL_BYTES = bytes(set(range(32)) - set(b"\a\b\t\n\v\f\r\x1b"))
_OTHER_BYTES = bytes(set(range(256)) - set(_CONTROL_BYTES))


def checked_encoding(name: str) -> str | None:
    """The encoding's usual name, or None for UTF-8."""
    try:
        b"\xff".decode(name, "replace")
    except (LookupError, ValueError, TypeError):
        raise UsageError(f"There is no text encoding {name}. Python's names work, such as gbk and cp1252.") from None
    usual = codecs.lookup(name).name
    return None if usual in ("utf-8", "utf-8-sig") else usual


def kind_of(head: bytes) -> str | None:
    """What an object with these first raw bytes is, if it holds other objects or a table."""
    for kind, magic in _KINDS.items():
        if magic.match(head):
            return kind
    return None


def with_kind(chunks: Iterator[bytes], is_live: bool) -> Generator[bytes, None, tuple[str | None, Iterator[bytes]]]:
    """Returns the kind of these raw bytes, and all of them."""
    head, chunks = yield from peek(chunks, KIND_BYTES, has_line_break if is_live else None)
    return kind_of(head), chunks


def check_can_follow(kind: str | None) -> None:
    """A log that grows or is rotated is known again by its raw bytes, which neither a table nor an archive has."""
    if kind:
        cure = "Pipe the rows of a query to `logscan ingest -`" if kind == PARQUET else "Unpack it first"
        raise Unreadable(f"it is {kind}, which queries read, but ingest, jobs and --follow do not. {cure}")


def as_utf8(
    chunks: Iterator[bytes], encoding: str | None = None, is_live: bool = False, may_grow: bool = False
) -> Iterator[bytes]:
    """The same text in UTF-8. A live pipe is judged by fewer bytes than usual, if it stalls after a line of text.

    In a log that may grow, half a character at the end is left for later.
    """
    if encoding:
        chunks = _decoded(chunks, encoding, is_final=not may_grow)
    start, chunks = yield from peek(chunks, len(HOLE), has_line_break)
    if start == HOLE:
        chunks = _after_hole(chunks)
    mark, chunks = yield from peek(chunks, len(codecs.BOM_UTF16), has_line_break)
    if mark in (codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE):
        chunks = _decoded(chunks, "utf-16", is_final=True)
    head, chunks = yield from peek(chunks, _HEAD_BYTES, _is_text_line if is_live else None)
    for reason, magic in _NOT_READ.items():
        if magic.match(head):
            raise Unreadable(reason)
    if _is_binary(head):
        raise Unreadable(_BINARY)
    if b"\r" in head[:-1] and b"\n" not in head:
        chunks = (STALL if chunk is STALL else chunk.replace(b"\r", b"\n") for chunk in chunks)
    yield from chunks


def whole_as_utf8(raw: bytes, encoding: str | None) -> bytes:
    """The same for a whole object, which is not empty. Most have nothing that any of those rules is about."""
    head = raw[:_HEAD_BYTES]
    if encoding or head[0] > 0x7F or head[0] == ord("%") or 0 in head or ord("\r") in head:
        return b"".join(as_utf8(iter([raw]), encoding))
    if not head.isascii() and _is_noise(head):
        raise Unreadable(_BINARY)
    return raw


def _after_hole(chunks: Iterator[bytes]) -> Iterator[bytes]:
    for chunk in chunks:
        rest = chunk.lstrip(b"\0")
        yield STALL if chunk is STALL else rest
        if rest:
            yield from chunks
            return
    raise Unreadable(_BINARY)


def _is_text_line(head: bytes) -> bool:
    return head.endswith(b"\n") and not _is_binary(head)


def _decoded(chunks: Iterator[bytes], encoding: str, is_final: bool) -> Iterator[bytes]:
    decoder = codecs.getincrementaldecoder(encoding)("replace")
    try:
        for chunk in chunks:
            yield STALL if chunk is STALL else decoder.decode(chunk).encode(errors="replace")
        yield decoder.decode(b"", is_final).encode(errors="replace")
    except UnicodeError as error:
        raise Unreadable(f"it cannot be read as {encoding} ({error})") from None


def _is_binary(head: bytes) -> bool:
    """Logs do have the odd control byte, and some use one as a separator, but then they have no NULs as well."""
    if b"\0" not in head:
        return _is_noise(head)
    if len(filled := re.sub(rb"\0{4,}", b"", head)) >= len(HOLE):  # A crash or a truncation leaves holes in a log.
        head = filled
    controls = len(head) - len(head.translate(None, _CONTROL_BYTES))
    return b"\0" in head and controls >= max(4, len(head) // 20) and not re.match(rb'\s*\{\s*"', head)


def _is_noise(head: bytes) -> bool:
    """A few hundred encrypted bytes may have no NUL, but they have many kinds of control byte and are no UTF-8."""
    controls = head.translate(None, _OTHER_BYTES)
    if len(controls) < len(head) // 25 or len(set(controls)) < 5:
        return False
    return head.decode(errors="replace").count("\ufffd") > len(head) // 5
