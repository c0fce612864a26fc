"""Stored bytes to raw bytes. The codec is told from the content, never from the name.

Streams here are iterators of chunks. Every step passes a STALL on, so that the reader can hand over its rows or notice
that it should stop.
"""

from __future__ import annotations

import bz2
import itertools
import lzma
import re
from collections.abc import Callable, Generator, Iterator
from dataclasses import dataclass
from functools import lru_cache, partial
from typing import Protocol

import lz4.frame

from logscan.common.signals import STALL
from logscan.common.tuning import USUAL
from logscan.scanner import block_codecs
from logscan.scanner.deflate import GzipError, start_gzip_member
from logscan.scanner.zstd_frames import start_zstd_frame
from logscan.scanner.zstd_frames import zstd as zstd
from logscan.storage import Damaged, Unreadable

MAX_LAYERS = 3

_MAGIC_BYTES = 13


class _Decompressor(Protocol):
    @property
    def eof(self) -> bool: ...
    @property
    def needs_input(self) -> bool: ...
    @property
    def unused_data(self) -> bytes: ...
    def decompress(self, data: bytes, max_length: int, /) -> bytes: ...


@dataclass(frozen=True)
class _Codec:
    name: str
    suffix: str
    magic: bytes
    """A pattern for the first bytes, which also matches an object that is cut within them."""
    start_member: Callable[[], _Decompressor]


_CODECS = (
    _Codec("gzip", ".gz", rb"\x1f(\x8b|\Z)", start_gzip_member),
    _Codec(
        "zstd",
        ".zst",
        rb"\x28(\xb5\x2f\xfd|(\xb5\x2f?)?\Z)|[\x50-\x5f]\x2a\x4d\x18",
        start_zstd_frame,
    ),
    _Codec("bzip2", ".bz2", rb"BZh[1-9](1AY&SY|\x17rE8P)", bz2.BZ2Decompressor),
    _Codec("xz", ".xz", rb"\xfd7zXZ\x00", lzma.LZMADecompressor),
    _Codec("lz4", ".lz4", rb"\x04\x22\x4d\x18", lz4.frame.LZ4FrameDecompressor),
)
SUFFIXES = (*(codec.suffix for codec in _CODECS), ".snappy", ".hsnappy", ".sz")
"""What compressed objects are usually called."""
_ANY_MAGIC = re.compile(b"|".join(b"(?P<%b>%b)" % (codec.name.encode(), codec.magic) for codec in _CODECS))
_DAMAGE: tuple[type[Exception], ...] = (GzipError, zstd.ZstdError, OSError, lzma.LZMAError, RuntimeError)


def decompressed(chunks: Iterator[bytes], window_bytes: int = USUAL.window_bytes) -> Iterator[bytes]:
    for layer in itertools.count():
        head, chunks = yield from peek(chunks, _MAGIC_BYTES, _starts_as_text)
        if not (decoder := _decoder_of(head)):
            break
        if layer == MAX_LAYERS:
            raise Unreadable(f"it is compressed more than {MAX_LAYERS} times over")
        chunks = decoder(chunks, window_bytes)
    yield from chunks


def whole_decompressed(stored: bytes, window_bytes: int, most: int) -> bytes | None:
    """The same for a whole object, or None if that is over so many bytes."""
    windows = []
    for window in decompressed(iter([stored]), window_bytes):
        windows.append(window)
        if (most := most - len(window)) < 0:
            return None
    return b"".join(windows)


def is_compressed(head: bytes) -> bool:
    return _decoder_of(head[:_MAGIC_BYTES]) is not None


def _starts_as_text(head: bytes) -> bool:
    """No magic has a line break, but Hadoop's sizes may."""
    return has_line_break(head) and head[0] >= ord("\t")


@lru_cache(maxsize=256)  # Neighbouring objects mostly start alike.
def _decoder_of(head: bytes) -> Callable[[Iterator[bytes], int], Iterator[bytes]] | None:
    if found := _ANY_MAGIC.match(head):
        return _DECODERS[found.lastgroup]
    if head.startswith(block_codecs.FRAMED_MAGIC[:5]):
        return partial(_in_windows, block_codecs.framed_snappy)
    if head.startswith(block_codecs.JAVA_MAGIC[:5]):
        return partial(_in_windows, block_codecs.java_snappy)
    return partial(_in_windows, block_codecs.hadoop_blocks) if block_codecs.is_hadoop(head) else None


def _in_windows(
    blocks_of: Callable[[Iterator[bytes]], Iterator[bytes]], chunks: Iterator[bytes], window_bytes: int
) -> Iterator[bytes]:
    for block in blocks_of(chunks):
        if len(block) <= window_bytes:
            yield block
        else:
            yield from (block[at : at + window_bytes] for at in range(0, len(block), window_bytes))


def unzstd(chunks: Iterator[bytes], window_bytes: int) -> Iterator[bytes]:
    return _DECODERS["zstd"](chunks, window_bytes)


def compressed(data: bytes | bytearray | memoryview) -> bytes:
    """One zstd frame, with a checksum."""
    return zstd.compress(data, options={zstd.CompressionParameter.checksum_flag: 1})


def peek(
    chunks: Iterator[bytes], size: int, is_enough: Callable[[bytes], object] | None = None
) -> Generator[bytes, None, tuple[bytes, Iterator[bytes]]]:
    """Returns the first `size` bytes and the whole stream. At a stall, fewer bytes will do if they are enough."""
    head, taken, asked = b"", [], 0
    try:
        for chunk in chunks:
            if chunk:
                head += chunk
                taken.append(chunk)
            if len(head) >= size:
                break
            if is_enough and chunk is STALL and len(head) > asked:
                asked = len(head)
                if is_enough(head):
                    break
            if not chunk:
                yield chunk
    except Unreadable as error:
        chunks = failing(error)
    return head[:size], itertools.chain(taken, chunks)


def has_line_break(head: bytes) -> bool:
    return b"\n" in head


def failing(error: Unreadable) -> Iterator[bytes]:
    raise error
    yield


def _members(codec: _Codec, chunks: Iterator[bytes], window_bytes: int) -> Iterator[bytes]:
    """Reads every gzip member or zstd frame, and makes sure that the last one ended."""
    member: _Decompressor | None = None
    has_ended = is_foreign = False
    given = 0
    other_data = Unreadable(f"it has other data after its {codec.name} data")
    for chunk in chunks:
        if not chunk:
            yield chunk
            continue  # zstd takes repeated calls with no input for damage.
        # Tape and block writers pad with zeros after the last member.
        while member is not None or (chunk := chunk.lstrip(b"\0")):
            if member is None:
                member, is_foreign = codec.start_member(), has_ended and not re.match(codec.magic, chunk)
            try:
                window = member.decompress(chunk, most := _grown(window_bytes, given))
            except _DAMAGE as error:
                damage = Damaged(f"its {codec.name} data is damaged ({error}), and what it gave may be wrong")
                raise (other_data if is_foreign else damage) from None
            if window:
                is_foreign = False  # Its magic was only split between chunks.
                given += len(window)
                yield window
            chunk = b""
            if member.eof:
                chunk, member, has_ended = member.unused_data or b"", None, True
            elif member.needs_input and len(window) < most:
                break
    if member is not None:
        raise other_data if is_foreign else Unreadable(f"its {codec.name} data is cut short")


_DECODERS: dict[str | None, Callable[[Iterator[bytes], int], Iterator[bytes]]] = {
    codec.name: partial(_members, codec) for codec in _CODECS
}


def _grown(window_bytes: int, given: int) -> int:
    """Each window costs some Python, so a long read has larger ones. A limit still stops it within a small share."""
    return max(window_bytes, min(4 * window_bytes, given // 8))
