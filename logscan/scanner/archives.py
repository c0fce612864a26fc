"""The members of tar and zip archives, in the order in which they are stored."""

from __future__ import annotations

import contextlib
import copy
import re
from collections.abc import Generator, Iterator
from datetime import UTC, datetime
from typing import IO, TYPE_CHECKING, NamedTuple, cast

from msgspec import structs

from logscan.common.channel import Stop
from logscan.common.tuning import Tuning
from logscan.scanner.codecs import decompressed, peek
from logscan.scanner.encoding import KIND_BYTES, TAR, ZIP, kind_of
from logscan.scanner.event_time import is_real_date
from logscan.storage import Damaged, LogObject, Store, Unreadable
from logscan.storage.cutter import Cutter
from logscan.storage.kinds import is_named_as_archive, is_named_as_text
from logscan.storage.listing import with_folder_fields
from logscan.storage.random_access import Open, RangedFile

if TYPE_CHECKING:
    import tarfile
    import zipfile

MAX_DEPTH = 3
"""How many archives may lie one inside another."""

_TAR_BLOCK_BYTES = 512
_MAX_TAR_HEADER_BYTES = 1024 * 1024
_TAR_CUT = "its tar data is cut short"
_TAR_DAMAGED = "its tar data is damaged"
_ZIP_ENTRY = b"PK\x01\x02"
_MAX_ZIP_DIRECTORY_BYTES = 64 * 1024 * 1024
_ZIP_LZMA, _ZIP_LZMA_STEP_BYTES = 14, 4096
_ZIP_OWN_CODECS = (12, 93, 95)
"""bzip2, zstd and xz. Such a member is taken as it is stored, and then has a magic number and a checksum of its own."""
_ZIP_IS_ENCRYPTED = 0x1
_OFFICE_PARTS = {
    "[Content_Types].xml": "an Office document, such as .xlsx or .docx",
    "META-INF/manifest.xml": "an OpenDocument file, such as .ods",
}
_MACOS_ENTRY = re.compile(r"(?:^|/)(?:__MACOSX/|\._[^/]*\Z|\.DS_Store\Z)")


class Member(NamedTuple):
    name: str
    size: int
    modified: float | None
    chunks: Iterator[bytes]
    """Its stored bytes, which last until the next member is asked for. They may raise Unreadable."""
    is_file: bool

    @property
    def may_be_log(self) -> bool:
        return self.is_file and self.size > 0 and not _MACOS_ENTRY.search(self.name)

    def as_object(self, archive: LogObject) -> LogObject:
        """The member as an object in a folder of the archive's name.

        The archive's folder fields win over the member's, since the listing has already been filtered by them.
        """
        name = re.sub(r"\A(?:\.?/)+", "", self.name.encode(errors="surrogateescape").decode(errors="replace"))
        if self.modified is not None and is_real_date(self.modified):
            found = LogObject(name, name, self.size, modified=self.modified)
        else:
            found = LogObject(name, f"{archive.key}/{name}", self.size, "", archive.modified, changed=archive.changed)
        taken = {field.lower() for field, _ in archive.fields}
        own = (pair for pair in with_folder_fields(found).fields if pair[0].lower() not in taken)
        return structs.replace(found, url=f"{archive.url}/{name}", fields=(*archive.fields, *own))


class TooManyMembers(Unreadable):
    def __init__(self, tuning: Tuning) -> None:
        super().__init__(f"it has more members than the limit of {tuning.max_members:,}. Unpack it first")


def may_name_members(found: LogObject, store: Store) -> bool:
    """Whether its members, if it has any, can have URLs of their own.

    A filter on `__source__` must not skip such an archive by its own URL, so it has to be known at no great cost.
    """
    return found.is_stream or is_named_as_archive(found) or not (store.is_remote or is_named_as_text(found))


def hides_sources(found: LogObject, store: Store) -> bool:
    """Whether its events may have another `__source__` than its URL. It may read the start of a local file."""
    if found.is_stream or is_named_as_archive(found):
        return True
    if not (found.size and may_name_members(found, store)):
        return False
    with contextlib.closing(store.open(found)) as chunks:
        head = b""
        with contextlib.suppress(Unreadable):
            for window in decompressed(chunks, KIND_BYTES):
                if len(head := head + window) >= KIND_BYTES:
                    break
        return kind_of(head) in (TAR, ZIP)


class _TarStream:
    """Chunks as a file for tarfile, which can only go forward. A failure is raised again at each later read."""

    def __init__(self, chunks: Iterator[bytes], stop: Stop) -> None:
        self.position = 0
        self.limit: int | None = None
        """The position past which tarfile may not read. It would hold a header of any size in memory."""
        self._cutter = Cutter(chunks, _TAR_CUT)
        self._stop = stop
        self.failure: Unreadable | None = None

    def take(self, size: int) -> Iterator[bytes]:
        if self.failure:
            raise self.failure
        try:
            for chunk in self._cutter.take(size):
                self.position += len(chunk)
                self._stop.check()
                yield chunk
        except Unreadable as error:
            self.failure = error
            raise

    def find_header(self) -> bool:
        """Passes the zeros that end an archive, after which another may follow. Returns whether there is more."""
        start = self.position
        while not self._cutter.is_at_end():
            self._stop.check()
            self.position += self._cutter.skip_zeros()
            if self._cutter.is_holding:
                return True
        if self.position == start:
            raise Unreadable(_TAR_CUT)
        return False

    def read(self, size: int) -> bytes:
        if size < 0 or (self.limit is not None and self.position + size > self.limit):
            raise Unreadable(_TAR_DAMAGED)
        return b"".join(self.take(size))

    def seek(self, position: int) -> None:
        self.read(position - self.position)

    def tell(self) -> int:
        return self.position


def tar_members(chunks: Iterator[bytes], tuning: Tuning, stop: Stop) -> Generator[Member]:
    """Reads the archive once, from start to end. Each member's chunks are best used up, so that they can be counted.

    tarfile takes a cut or a damaged header for the archive's end, so it is given one header at a time.
    """
    import tarfile

    stream = _TarStream(chunks, stop)
    while stream.find_header():
        stream.limit = stream.position + _MAX_TAR_HEADER_BYTES
        try:
            tar = tarfile.TarFile(fileobj=cast(IO[bytes], stream), encoding="utf-8")
            entry = tar.next()
        except (tarfile.TarError, ValueError, IndexError, RecursionError):
            entry = None
        if entry is None or entry.size < 0 or tar.offset < stream.position:
            raise Unreadable(_TAR_DAMAGED)
        stream.limit = None
        body = (
            _sparse_chunks(tar, entry, tuning) if entry.issparse() else stream.take(entry.size if entry.isreg() else 0)
        )
        yield Member(entry.name, entry.size, entry.mtime, body, entry.isreg())
        for _ in stream.take(tar.offset - stream.position):
            pass


def _sparse_chunks(tar: tarfile.TarFile, entry: tarfile.TarInfo, tuning: Tuning) -> Iterator[bytes]:
    file = tar.extractfile(entry)
    while file and (chunk := file.read(tuning.chunk_bytes)):
        yield chunk


class _ZipFile(RangedFile):
    """Refuses a directory that is over the limits as it is read, since zipfile would make an object of each entry."""

    def __init__(self, open_range: Open, size: int, tuning: Tuning) -> None:
        super().__init__(open_range, size, tuning.chunk_bytes)
        self.has_directory = False
        self._tuning = tuning

    def read_at(self, start: int, end: int) -> bytes:
        if end - start > _MAX_ZIP_DIRECTORY_BYTES:
            raise TooManyMembers(self._tuning)
        data = super().read_at(start, end)
        if not self.has_directory and data.startswith(_ZIP_ENTRY) and data.count(_ZIP_ENTRY) > self._tuning.max_members:
            raise TooManyMembers(self._tuning)
        return data


def zip_members(open_range: Open, size: int, tuning: Tuning) -> Generator[Member]:
    """A member whose chunks are left alone is not decompressed."""
    import zipfile

    with _ZipFile(open_range, size, tuning) as file:
        try:
            archive = zipfile.ZipFile(cast(IO[bytes], file))
        except (zipfile.BadZipFile, NotImplementedError, ValueError, OSError):
            raise Unreadable("its zip directory is damaged or missing, as when a file is cut short") from None
        file.has_directory = True
        for part, document in _OFFICE_PARTS.items():
            if part in archive.NameToInfo:
                raise Unreadable(f"it is {document}, which logscan does not read. Save it as CSV or text")
        for entry in sorted(archive.infolist(), key=lambda entry: entry.header_offset):
            is_link = (entry.external_attr >> 16) & 0o170000 == 0o120000
            name, chunks = entry.filename.replace("\\", "/"), _zip_chunks(archive, entry, tuning)
            yield Member(name, entry.file_size, _zip_date(entry), chunks, not (is_link or name.endswith("/")))


def _zip_chunks(archive: zipfile.ZipFile, entry: zipfile.ZipInfo, tuning: Tuning) -> Iterator[bytes]:
    if entry.flag_bits & _ZIP_IS_ENCRYPTED:
        raise Unreadable("it is encrypted")
    # zipfile bounds what it makes of each read only for deflate.
    step = _ZIP_LZMA_STEP_BYTES if entry.compress_type == _ZIP_LZMA else tuning.chunk_bytes
    if entry.compress_type in _ZIP_OWN_CODECS:
        entry = copy.copy(entry)
        entry.compress_type, entry.file_size = 0, entry.compress_size
        del entry.CRC
    try:
        with archive.open(entry) as file:
            while chunk := file.read(step):
                yield chunk
    except NotImplementedError:
        raise Unreadable(f"its zip compression method, {entry.compress_type}, is not one that logscan reads") from None
    except _zip_damage() as error:
        raise Damaged(f"its zip data is damaged ({error}), and what it gave may be wrong") from None


def _zip_damage() -> tuple[type[Exception], ...]:
    import lzma
    import zipfile
    import zlib

    return zipfile.BadZipFile, zlib.error, lzma.LZMAError, EOFError, OSError, ValueError


def _zip_date(entry: zipfile.ZipInfo) -> float | None:
    """A zip's dates have no zone, which matters little to the year of a time."""
    try:
        return datetime(*entry.date_time, tzinfo=UTC).timestamp()
    except ValueError:
        return None


def unpacked(chunks: Iterator[bytes], tuning: Tuning) -> Iterator[bytes]:
    """The raw bytes of an object or, if it is a tar archive, of its members."""
    head, raw = yield from peek(decompressed(chunks), KIND_BYTES)
    if kind_of(head) != TAR:
        yield from raw
        return
    for member in tar_members(raw, tuning, Stop()):
        yield from decompressed(member.chunks)
