"""Any other fsspec URL, such as gs:// or az://."""

from __future__ import annotations

import contextlib
from collections.abc import Generator, Iterator, Mapping, Sequence
from typing import Any, BinaryIO

import fsspec

from logscan.errors import SourceError
from logscan.scanner.meter import Meter
from logscan.scanner.storage import CHUNK_BYTES, LogObject, Store, Unreadable, split_glob, without_secrets
from logscan.usage import GET, LIST, PUT, REMOTE, STORED, Use


class GenericStore(Store):
    """Each filesystem has its own exceptions, so any of them counts as a failure to list or read."""

    def __init__(self, url: str, options: Mapping[str, Any], meter: Meter) -> None:
        self.name = without_secrets(url)
        self._meter = meter
        try:
            self._fs, self._path = fsspec.url_to_fs(url, **{"skip_instance_cache": True, **options})
        except Exception as error:
            raise SourceError(f"Cannot open {self.name}: {without_secrets(str(error))}") from None

        self.root = self._path.rstrip("/") + "/"
        self.url = without_secrets(self._fs.unstrip_protocol(self.root))

    def list(self) -> Iterator[LogObject]:
        found = [*self.under(self._path)]
        if not found and (glob := split_glob(self._path)):
            start, pattern = glob
            found = [each for each in self.under(start.rpartition("/")[0]) if pattern.match(each.key)]
        return iter(found)

    def under(self, folder: str) -> Iterator[LogObject]:
        with self._listing():
            found = {folder: self._fs.info(folder)} if self._fs.isfile(folder) else {}
            if not found and self._fs.exists(folder):
                found = self._fs.find(folder, detail=True, on_error="raise")
        return (self._object(key, info) for key, info in sorted(found.items()))

    def children(self, folder: str) -> Sequence[str | LogObject]:
        with self._listing():
            entries = self._fs.ls(folder, detail=True) if self._fs.isdir(folder) else []
        found = {e["name"].rstrip("/") + "/" * (e["type"] == "directory"): e for e in entries}
        return [
            key if key.endswith("/") else self._object(key, info)
            for key, info in sorted(found.items())
            if key != folder
        ]

    def open(self, log_object: LogObject, start: int = 0, end: int | None = None) -> Generator[bytes]:
        size = start
        try:
            self._meter.use(Use(GET, REMOTE))
            with self._fs.open(log_object.key, "rb") as file:
                if start:
                    file.seek(start)
                while chunk := file.read(CHUNK_BYTES if end is None else min(CHUNK_BYTES, end - size)):
                    size += len(chunk)
                    self._meter.use(Use(STORED, REMOTE), len(chunk))
                    yield chunk
        except Exception as error:
            raise Unreadable(f"reading it failed ({without_secrets(str(error))})") from None
        if size < (log_object.size if end is None else end):
            raise Unreadable("it was truncated after it was listed")

    def put(self, key: str, content: BinaryIO) -> bool:
        self._meter.use(Use(PUT, REMOTE))
        try:
            self._fs.makedirs(key.rpartition("/")[0], exist_ok=True)
            self._fs.pipe_file(key, content.read(), mode="create")
        except FileExistsError:
            return False
        except Exception as error:
            raise SourceError(f"Cannot write to {self.name}: {without_secrets(str(error))}") from None
        return True

    def delete(self, key: str) -> None:
        with contextlib.suppress(FileNotFoundError):
            self._fs.rm_file(key)

    def is_unchanged(self, log_object: LogObject) -> bool:
        self._meter.use(Use(GET, REMOTE))
        try:
            self._fs.invalidate_cache(log_object.key)
            return _stamp(self._fs.info(log_object.key)) == log_object.stamp
        except Exception:
            return False

    def _object(self, key: str, info: Mapping[str, Any]) -> LogObject:
        url = without_secrets(self._fs.unstrip_protocol(key))
        return LogObject(url, key, info.get("size") or 0, is_stream=info.get("size") is None, stamp=_stamp(info))

    @contextlib.contextmanager
    def _listing(self) -> Iterator[None]:
        self._meter.use(Use(LIST, REMOTE))
        try:
            yield
        except Exception as error:
            raise SourceError(f"Cannot list {self.name}: {without_secrets(str(error))}") from None


def _stamp(info: Mapping[str, Any]) -> str:
    """Times of change are too coarse in many stores to stand for a version."""
    tag = info.get("generation") or info.get("etag") or info.get("ETag")
    return f"{tag}:{info['size']}" if tag and info.get("size") else ""
