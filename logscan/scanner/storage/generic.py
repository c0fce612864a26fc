"""Any other fsspec URL, such as gs:// or az://."""

from __future__ import annotations

from collections.abc import Generator, Iterator, Mapping
from typing import Any

import fsspec

from logscan.errors import SourceError
from logscan.scanner.meter import Meter
from logscan.scanner.storage import CHUNK_BYTES, LogObject, Store, Unreadable, split_glob, without_secrets


class GenericStore(Store):
    """Each filesystem has its own exceptions, so any of them counts as a failure to list or read."""

    def __init__(self, url: str, options: Mapping[str, Any], meter: Meter) -> None:
        self.name = without_secrets(url)
        self._meter = meter
        try:
            self._fs, self._path = fsspec.url_to_fs(url, **{"skip_instance_cache": True, **options})
        except Exception as error:
            raise SourceError(f"Cannot open {self.name}: {without_secrets(str(error))}") from None

    def list(self) -> Iterator[LogObject]:
        try:
            found = self._find(self._path)
            if not found and (glob := split_glob(self._path)):
                start, pattern = glob
                found = {key: info for key, info in self._find(start.rpartition("/")[0]).items() if pattern.match(key)}
        except Exception as error:
            raise SourceError(f"Cannot list {self.name}: {without_secrets(str(error))}") from None
        for key, info in sorted(found.items()):
            url = without_secrets(self._fs.unstrip_protocol(key))
            yield LogObject(url, key, info.get("size") or 0, is_stream=info.get("size") is None)

    def open(self, log_object: LogObject) -> Generator[bytes]:
        size = 0
        try:
            self._meter.add(requests=1)
            with self._fs.open(log_object.key, "rb") as file:
                while chunk := file.read(CHUNK_BYTES):
                    size += len(chunk)
                    self._meter.add(bytes_fetched=len(chunk))
                    yield chunk
        except Exception as error:
            raise Unreadable(f"reading it failed ({without_secrets(str(error))})") from None
        if size < log_object.size:
            raise Unreadable("it was truncated after it was listed")

    def _find(self, path: str) -> dict[str, dict[str, Any]]:
        self._meter.add(requests=1)
        if self._fs.isfile(path):
            return {path: self._fs.info(path)}
        return dict(self._fs.find(path, detail=True, on_error="raise")) if self._fs.exists(path) else {}
