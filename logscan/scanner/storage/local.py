"""Files, folders, globs and pipes on this machine."""

from __future__ import annotations

import glob
import os
import select
import shutil
import stat
import tempfile
import time
import uuid
from collections.abc import Generator, Iterable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import BinaryIO

from logscan.channel import Stop
from logscan.errors import SourceError
from logscan.scanner.meter import Meter
from logscan.scanner.storage import (
    CHUNK_BYTES,
    GONE,
    HEARTBEAT_SECONDS,
    REPLACED,
    UNFINISHED_PREFIX,
    LogObject,
    Store,
    Unreadable,
)
from logscan.usage import LOCAL, STORED, Use

STDIN = "-"

_TICK_SECONDS = 0.011
_FROM_DISK = Use(STORED)


class LocalStore(Store):
    place = LOCAL

    def __init__(self, path: str, meter: Meter, stop: Stop) -> None:
        self.name = _shown(path)
        self.root = os.path.join(os.path.abspath(os.path.expanduser(path)), "")
        self.url = _shown(self.root)
        self._path = path
        self._meter = meter
        self._stop = stop

    def list(self) -> Iterator[LogObject]:
        if self._path == STDIN:
            return iter([LogObject(STDIN, STDIN, 0, is_stream=True)])
        path = os.path.expanduser(self._path)
        matches = [path] if os.path.lexists(path) else glob.glob(path, recursive=True)
        if not matches:
            raise SourceError(f"There is no file or folder at {self.name}. An S3 source starts with s3://.")
        paths = sorted({os.path.abspath(match) for match in matches}, key=_in_key_order)
        return self._walk(_outermost(paths), set(), named=True)

    def under(self, folder: str) -> Iterator[LogObject]:
        return self._walk([folder] * os.path.isdir(folder), set())

    def children(self, folder: str) -> Sequence[str | LogObject]:
        try:
            paths = sorted((folder + name for name in os.listdir(folder)), key=_in_key_order)
        except (FileNotFoundError, NotADirectoryError):
            return []
        except OSError as error:
            raise SourceError(f"Cannot list {_shown(folder)}: {error.strerror}.") from None
        return [
            child for path in paths for child in ([f"{path}/"] if os.path.isdir(path) else self._walk([path], set()))
        ]

    def open(self, log_object: LogObject, start: int = 0, end: int | None = None) -> Generator[bytes]:
        self._meter.read_a_pipe |= log_object.is_stream
        if log_object.unreadable:
            raise Unreadable(log_object.unreadable)
        try:
            with open(
                0 if log_object.key == STDIN else log_object.key, "rb", 0, closefd=log_object.key != STDIN
            ) as file:
                if not log_object.is_stream and _version(os.fstat(file.fileno())) != log_object.version:
                    raise Unreadable(REPLACED)
                _outlast_clock_tick(log_object)
                size = start and file.seek(start)
                while True:
                    if log_object.is_stream and not select.select([file], [], [], HEARTBEAT_SECONDS)[0]:
                        yield b""
                    elif chunk := file.read(CHUNK_BYTES if end is None else min(CHUNK_BYTES, end - size)):
                        size += len(chunk)
                        self._meter.use(_FROM_DISK, len(chunk))
                        yield chunk
                    else:
                        break
        except OSError as error:
            raise Unreadable(_reason(error)) from None
        if size < (log_object.size if end is None else end):
            raise Unreadable("it was truncated after it was listed")

    def read(self, log_object: LogObject, start: int = 0, end: int | None = None) -> bytes:
        try:
            with open(log_object.key, "rb", 0) as file:
                data = os.pread(file.fileno(), (log_object.size if end is None else end) - start, start)
        except OSError as error:
            raise Unreadable(_reason(error)) from None
        self._meter.use(_FROM_DISK, len(data))
        return data

    def put(self, key: str, content: BinaryIO) -> bool:
        try:
            return write_whole(Path(key), content)
        except OSError as error:
            raise SourceError(f"Cannot write to {self.name}: {error.strerror}.") from None

    def has(self, key: str) -> bool:
        return os.path.exists(key)

    def delete(self, key: str) -> None:
        Path(key).unlink(missing_ok=True)

    def is_unchanged(self, log_object: LogObject) -> bool:
        try:
            return _stamp(os.stat(log_object.key)) == log_object.stamp
        except OSError:
            return False

    def keep(self, log_object: LogObject) -> LogObject:
        if not log_object.is_stream:
            return log_object
        copy = tempfile.NamedTemporaryFile(prefix="logscan-")  # noqa: SIM115 - it lasts as long as the query
        self._stop.on_set(copy.close)
        try:
            for chunk in self.open(log_object):
                self._stop.check()
                copy.write(chunk)
            copy.flush()
        except (Unreadable, OSError) as error:
            raise SourceError(f"Cannot keep a copy of {self.name}, which the statement reads twice: {error}.") from None
        status = os.stat(copy.name)
        return replace(log_object, key=copy.name, size=status.st_size, version=_version(status), is_stream=False)

    def _walk(self, paths: Iterable[str], seen_folders: set[str], named: bool = False) -> Iterator[LogObject]:
        """Follows links, but enters each folder once. A pipe is read only if it was named."""
        for path in paths:
            self._stop.check()
            try:
                status = os.stat(path)
                if stat.S_ISREG(status.st_mode):
                    if not named and _is_standard_output(status):
                        continue  # As in `logscan query . … > out.jsonl`, which must not read its own rows.
                    yield LogObject(
                        _shown(path), path, status.st_size, _version(status), status.st_mtime, stamp=_stamp(status)
                    )
                elif not stat.S_ISDIR(status.st_mode):
                    yield from [LogObject(_shown(path), path, 0, is_stream=True)] * named
                elif _identity(status) not in seen_folders:
                    seen_folders.add(_identity(status))
                    entries = sorted((os.path.join(path, name) for name in os.listdir(path)), key=_in_key_order)
                    yield from self._walk(entries, seen_folders)
            except OSError as error:
                yield LogObject(_shown(path), path, 0, unreadable=_reason(error))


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
    # Where times are whole seconds, a file that is new can still change unseen.
    if status.st_ctime_ns % 10**9 == 0 and abs(time.time() - status.st_ctime) < 3:
        return ""
    return f"{status.st_ino}:{status.st_size}:{status.st_mtime_ns}:{status.st_ctime_ns}"


def _outlast_clock_tick(log_object: LogObject) -> None:
    """Two writes within one tick leave one stamp. Once it has passed, any further write shows."""
    if log_object.modified and 0 < (wait := log_object.modified + _TICK_SECONDS - time.time()) <= _TICK_SECONDS:
        time.sleep(wait)


def _in_key_order(path: str) -> bytes:
    """As S3 would list it: a folder sorts as its name and a slash."""
    return os.fsencode(path) + b"/" * os.path.isdir(path)


def _outermost(paths: list[str]) -> Iterator[str]:
    """`**` matches both a folder and what is in it, which must not be read twice."""
    folder = None
    for path in paths:
        if folder is None or not path.startswith(folder):
            folder = os.path.join(path, "")
            yield path


def _is_standard_output(status: os.stat_result) -> bool:
    try:
        return os.path.samestat(status, os.fstat(1))
    except OSError:
        return False


def _version(status: os.stat_result) -> str:
    """Without the device, whose number differs between the machines that share a folder."""
    return str(status.st_ino)


def _identity(status: os.stat_result) -> str:
    return f"{status.st_dev}:{status.st_ino}"


def _shown(path: str) -> str:
    return os.fsencode(path).decode(errors="replace")


def _reason(error: OSError) -> str:
    if isinstance(error, FileNotFoundError):
        return GONE
    return "access to it was denied" if isinstance(error, PermissionError) else f"reading it failed ({error.strerror})"
