"""Files, folders, globs and pipes on this machine."""

from __future__ import annotations

import builtins
import copy
import itertools
import os
import select
import shutil
import stat
import tempfile
import time
import uuid
from collections.abc import Generator, Iterable, Iterator, Sequence
from concurrent.futures import Executor
from pathlib import Path
from typing import BinaryIO

from msgspec.structs import replace

from logscan.common.channel import Stop
from logscan.common.errors import NoSuchPath, SourceError
from logscan.common.files import WholeWriter, temporary_space
from logscan.common.signals import STALL
from logscan.common.statistics import Traffic
from logscan.common.times import NANOS
from logscan.common.tuning import Tuning
from logscan.common.usage import LOCAL, STORED, Use
from logscan.scanner import _kernel
from logscan.storage import (
    GONE,
    REPLACED,
    STALL_SECONDS,
    UNFINISHED_PREFIX,
    LogObject,
    Store,
    Unreadable,
    links,
)
from logscan.storage.witness import TRUNCATED, Samples, Witness

STDIN = "-"

_TICK_SECONDS = 0.011
_FILES_AT_ONCE = 256
_STAMP = "%d:%d:%d:%d"
_FROM_DISK = Use(STORED)


class LocalStore(Store):
    place = LOCAL

    def __init__(self, path: str, traffic: Traffic, stop: Stop, tuning: Tuning) -> None:
        self.tuning = tuning
        self.name = _shown(path)
        self.root = os.path.join(os.path.abspath(os.path.expanduser(path)), "")
        self.url = _shown(self.root)
        self._path = path
        self._traffic = traffic
        self._stop = stop
        self._samples = Samples()
        self._output = _status_of_output()
        self.held: dict[tuple[str, str], int] = {}
        """Descriptors to read files through, by key and version. Whoever adds one closes it."""

    def list(self) -> Iterator[LogObject]:
        if self._path == STDIN:
            return iter([LogObject(STDIN, STDIN, 0, is_stream=True)])
        path = os.path.expanduser(self._path)
        is_named = os.path.lexists(path)
        matches = [path] if is_named else links.matches(path, self._stop)
        if not matches:
            raise NoSuchPath(f"There is no file or folder at {self.name}. An S3 source starts with s3://.")
        paths = sorted({os.path.abspath(match) for match in matches}, key=_in_key_order)
        return itertools.chain.from_iterable(self._walks(paths, is_named))

    def under(self, folder: str) -> Iterator[LogObject]:
        return itertools.chain.from_iterable(self._walks([folder] if os.path.isdir(folder) else []))

    def below(self, places: Sequence[str | LogObject], pool: Executor) -> Iterator[Iterable[LogObject]]:
        paths = [place.key if isinstance(place, LogObject) else place for place in places]
        for path, objects in zip(paths, self._walks(paths), strict=True):
            yield objects if os.path.lexists(path) else ()

    def distinct(self, places: Sequence[str | LogObject]) -> Sequence[bool]:
        return links.distinct([place.key if isinstance(place, LogObject) else place for place in places])

    def children(self, folder: str) -> Sequence[str | LogObject]:
        try:
            paths = sorted((folder + name for name in os.listdir(folder)), key=_in_key_order)
        except (FileNotFoundError, NotADirectoryError):
            return []
        except OSError as error:
            raise SourceError(f"Cannot list {_shown(folder)}: {error.strerror}.") from None
        found: builtins.list[str | LogObject] = []
        for path in paths:
            if os.path.isdir(path):
                found.append(f"{path}/")
            else:
                found.extend(self._walk(path, path, links.Claims()))
        return found

    def open(self, log_object: LogObject, start: int = 0, end: int | None = None) -> Generator[bytes]:
        self.has_read_a_pipe |= log_object.is_stream
        if log_object.unreadable:
            raise Unreadable(log_object.unreadable)
        try:
            for chunk in (
                self._from_pipe(log_object) if log_object.is_stream else self._from_file(log_object, start, end)
            ):
                self._traffic.use(_FROM_DISK, len(chunk))
                yield chunk
        except OSError as error:
            raise Unreadable(_reason(error)) from None

    def read_at_once(self, objects: Sequence[LogObject]) -> Sequence[bytes | None]:
        now = time.time()
        for found in objects:
            if found.modified and now < found.modified + _TICK_SECONDS:
                _outlast_clock_tick(found)
        read = _kernel.read_files([(found.key, found.size) for found in objects])
        contents = [
            data if status and _STAMP % status == found.stamp else None
            for found, (data, status) in zip(objects, read, strict=True)
        ]
        self._traffic.use(_FROM_DISK, sum(map(len, filter(None, contents))))
        return contents

    def _from_pipe(self, pipe: LogObject) -> Iterator[bytes]:
        # Opening a named pipe would otherwise wait for a writer, and could not be cancelled.
        descriptor = os.dup(0) if pipe.key == STDIN else os.open(pipe.key, os.O_RDONLY | os.O_NONBLOCK)
        with open(descriptor, "rb", 0) as file:
            while True:
                is_ready, _, _ = select.select([file], [], [], STALL_SECONDS)
                chunk = file.read(self.tuning.chunk_bytes) if is_ready else None
                if chunk is None:
                    yield STALL
                    self._stop.check()
                elif chunk:
                    yield chunk
                else:
                    return

    def _opened(self, found: LogObject) -> BinaryIO:
        held = self.held.get((found.key, found.version))
        return open(found.key if held is None else os.dup(held), "rb", 0)

    def _from_file(self, found: LogObject, start: int, end: int | None) -> Iterator[bytes]:
        with self._opened(found) as file:
            status = os.fstat(file.fileno())
            if _version(status) != found.version:
                raise Unreadable(REPLACED)
            _outlast_clock_tick(found)
            if start or end is not None:
                listed = status.st_mtime if _stamp(status) == found.stamp else found.modified
                witness = Witness(file.fileno(), found.size, listed, self._samples.of(found))
            else:
                witness = Witness(file.fileno(), status.st_size, status.st_mtime, {})
            position, most = start, self.tuning.chunk_bytes
            while chunk := os.pread(file.fileno(), most if end is None else min(most, end - position), position):
                witness.check(position, chunk)
                position += len(chunk)
                yield chunk
            witness.check(position, b"")
        if position < (found.size if end is None else end):
            raise Unreadable(TRUNCATED)

    def read(self, log_object: LogObject, start: int = 0, end: int | None = None) -> bytes:
        try:
            with self._opened(log_object) as file:
                data = os.pread(file.fileno(), (log_object.size if end is None else end) - start, start)
        except OSError as error:
            raise Unreadable(_reason(error)) from None
        self._traffic.use(_FROM_DISK, len(data))
        return data

    def for_peeking(self) -> LocalStore:
        uncounted = copy.copy(self)
        uncounted._traffic = Traffic()
        return uncounted

    def put(self, key: str, content: BinaryIO) -> bool:
        try:
            return write_whole(Path(key), content)
        except OSError as error:
            raise SourceError(f"Cannot write to {self.name}: {error.strerror}.") from None

    def exists(self) -> bool:
        return os.path.isdir(self.root)

    def find(self, key: str) -> LogObject | None:
        return next(self._walk(key, key, links.Claims()), None) if os.path.isfile(key) else None

    def has(self, key: str) -> bool:
        return os.path.exists(key)

    def delete(self, key: str) -> None:
        Path(key).unlink(missing_ok=True)

    def is_unchanged(self, log_object: LogObject) -> bool:
        try:
            return _stamp(os.stat(log_object.key)) == log_object.stamp
        except OSError:
            return False

    def unchanged(self, objects: Sequence[LogObject]) -> Iterable[LogObject]:
        statuses = _kernel.file_statuses([found.key for found in objects])
        return [
            found
            for found, status in zip(objects, statuses, strict=True)
            if (_stamp_of(status) == found.stamp if status else self.is_unchanged(found))
        ]

    def keep(self, log_object: LogObject) -> LogObject:
        if not log_object.is_stream:
            return log_object
        with temporary_space():
            copy = tempfile.NamedTemporaryFile(buffering=0, prefix="logscan-")  # noqa: SIM115 - the query closes it
        self._stop.on_set(copy.close)
        try:
            for chunk in self.open(log_object):
                self._stop.check()
                with temporary_space():
                    WholeWriter(copy.file).write(chunk)  # type: ignore[arg-type]
        except Unreadable as error:
            raise SourceError(f"Cannot keep a copy of {self.name}, which the statement reads twice: {error}.") from None
        status = os.stat(copy.name)
        return replace(log_object, key=copy.name, size=status.st_size, version=_version(status), is_stream=False)

    def _walks(self, paths: Sequence[str], is_named: bool = False) -> Iterator[Iterable[LogObject]]:
        """The objects at or below each path. They must be taken in order, and none comes twice."""
        claims = links.Claims()
        for path, real in zip(paths, claims.of_roots(paths), strict=True):
            yield self._walk(path, real, claims, is_named) if real else ()

    def _walk(self, path: str, real: str, claims: links.Claims, is_named: bool = False) -> Iterator[LogObject]:
        """`real` is the path with no links in it. A pipe is read only if the user named it."""
        self._stop.check()
        try:
            status = os.stat(path)
            if stat.S_ISDIR(status.st_mode):
                yield from self._walk_folder(os.path.join(path, ""), os.path.join(real, ""), claims)
            elif not stat.S_ISREG(status.st_mode):
                if is_named:
                    yield LogObject(_shown(path), path, 0, is_stream=True)
            # As in `logscan query . … > out.jsonl`, which must not read its own rows.
            elif is_named or not (self._output and os.path.samestat(status, self._output)):
                size, version, stamp = status.st_size, _version(status), _stamp(status)
                yield LogObject(
                    _shown(path), path, size, version, status.st_mtime, stamp=stamp, changed=status.st_ctime
                )
        except OSError as error:
            yield LogObject(_shown(path), path, 0, unreadable=_reason(error))

    def _walk_folder(self, folder: str, real: str, claims: links.Claims) -> Iterator[LogObject]:
        """The kernel examines many files at once. `_walk` has another look at all but the usual ones."""
        names, output = _kernel.folder_names(folder), self._output and self._output.st_ino
        for start in range(0, len(names), _FILES_AT_ONCE):
            self._stop.check()
            some = names[start : start + _FILES_AT_ONCE]
            paths = [folder + name for name in some]
            for name, path, status in zip(some, paths, _kernel.file_statuses(paths), strict=True):
                if not (own := claims.of_entry(real + name, not status and os.path.islink(path))):
                    continue
                if status and status[0] != output:
                    inode, size, modified, changed = status
                    stamp = _stamp_of(status)
                    yield LogObject(
                        _shown(path), path, size, str(inode), modified / NANOS, stamp=stamp, changed=changed / NANOS
                    )
                else:
                    yield from self._walk(path, own, claims)


def is_pipe(source: str) -> bool:
    return source == STDIN or (os.path.exists(source) and not (os.path.isfile(source) or os.path.isdir(source)))


def write_whole(path: Path, content: BinaryIO, replace: bool = False) -> bool:
    """A file that no reader sees unfinished, even after a crash. Returns False if one is in the way."""
    path.parent.mkdir(parents=True, exist_ok=True)
    unfinished = path.with_name(UNFINISHED_PREFIX + uuid.uuid4().hex)
    try:
        with unfinished.open("xb") as file:
            shutil.copyfileobj(content, file)
            file.flush()
            os.fsync(file.fileno())
        (os.replace if replace else os.link)(unfinished, path)
    except FileExistsError:
        return False
    finally:
        unfinished.unlink(missing_ok=True)
    folder = os.open(path.parent, os.O_RDONLY)
    try:
        os.fsync(folder)  # What is written next may depend on this file's being there.
    finally:
        os.close(folder)
    return True


def _stamp(status: os.stat_result) -> str:
    return _stamp_of((status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns))


def _stamp_of(status: _kernel.FileStatus) -> str:
    # Where times are whole seconds, a file that is new can still change unseen.
    changed = status[3]
    return "" if changed % NANOS == 0 and abs(time.time() - changed / NANOS) < 3 else _STAMP % status


def _outlast_clock_tick(log_object: LogObject) -> None:
    """Two writes within one tick leave one stamp. Once it has passed, any further write shows."""
    if log_object.modified and 0 < (wait := log_object.modified + _TICK_SECONDS - time.time()) <= _TICK_SECONDS:
        time.sleep(wait)


def _in_key_order(path: str) -> bytes:
    """A key to sort by, as S3 lists: a folder sorts as its name and a slash."""
    return os.fsencode(f"{path}/" if os.path.isdir(path) else path)


def is_standard_output(status: os.stat_result) -> bool:
    output = _status_of_output()
    return output is not None and os.path.samestat(status, output)


def _status_of_output() -> os.stat_result | None:
    try:
        return os.fstat(1)
    except OSError:
        return None


def _version(status: os.stat_result) -> str:
    """A file's identity, without the device, whose number differs between the machines that share a folder."""
    return str(status.st_ino)


def _shown(path: str) -> str:
    return path if path.isascii() else os.fsencode(path).decode(errors="replace")


def _reason(error: OSError) -> str:
    if isinstance(error, FileNotFoundError):
        return GONE
    return "access to it was denied" if isinstance(error, PermissionError) else f"reading it failed ({error.strerror})"
