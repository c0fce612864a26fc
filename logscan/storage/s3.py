"""S3 and its look-alikes.

s3fs supplies the client and its event loop. Listing and reading go straight to that client, because s3fs caches
listings, treats `[`, `*` and `?` in keys as globs, and does not pin a read to an ETag.
"""

from __future__ import annotations

import asyncio
import concurrent.futures
import contextlib
import contextvars
import functools
import itertools
import random
import re
import sys
from collections.abc import Awaitable, Callable, Coroutine, Iterable, Iterator, Mapping, Sequence
from typing import Any, BinaryIO, TypeVar

import s3fs

from logscan.common.channel import Cancelled, Stop
from logscan.common.errors import LogscanError, SourceError
from logscan.common.statistics import Traffic
from logscan.common.tuning import Tuning
from logscan.common.usage import AWS, DELETE, GET, LIST, PUT, REMOTE, STORED, Use
from logscan.storage import REPLACED, LogObject, Store, Unreadable, s3_errors, split_glob, without_secrets
from logscan.storage.lanes import Lanes, Pages
from logscan.storage.s3_client import count_request
from logscan.storage.s3_download import S3Download
from logscan.storage.s3_get import Getter
from logscan.storage.s3_names import is_amazonaws_com, is_aws, is_directory_bucket, split_url
from logscan.storage.s3_upload import Upload

ATTEMPTS = 6
ABORT_SECONDS = 10
SMALL_GETS_AT_ONCE = 192
"""Every reader may have a bundle under way, and each GET takes a file descriptor."""

T = TypeVar("T")


class S3Store(Store):
    def __init__(self, url: str, fs: s3fs.S3FileSystem, traffic: Traffic, stop: Stop, tuning: Tuning) -> None:
        self.tuning = tuning
        self.name = url
        self._bucket, self._path = split_url(url)
        self._is_directory = is_directory_bucket(self._bucket)
        self.can_list_after = not self._is_directory
        self.root = self._path
        self.url = f"s3://{self._bucket}/{self._path}"
        self._prefix: str = self._path
        self._pattern: re.Pattern[str] | None = None
        self._failures_in_a_row = 0
        self._fs = fs
        self._client = fs.s3
        self._getter = Getter(fs.s3, {"Bucket": self._bucket, **fs.req_kw})
        endpoint = fs.s3.meta.endpoint_url
        self.place = AWS if is_aws(endpoint) else REMOTE
        self.endpoint = "" if is_amazonaws_com(endpoint) else without_secrets(endpoint)
        self.endpoint_url = self.endpoint if self.place == AWS else without_secrets(endpoint)
        self._traffic = traffic
        self._stop = stop
        self._running: set[concurrent.futures.Future[Any]] = set()
        self._small_gets = asyncio.Semaphore(SMALL_GETS_AT_ONCE)
        self._downloads: set[S3Download] = set()
        stop.on_set(self._cancel_all)

    def list(self) -> Iterator[LogObject]:
        return _without_markers(self._named())

    def under(self, folder: str) -> Iterator[LogObject]:
        return _without_markers(self._under(folder))

    def after(self, key: str) -> Iterator[LogObject]:
        objects = itertools.chain.from_iterable(map(self._objects, self._pages(self._prefix, StartAfter=key)))
        return _without_markers(each for each in objects if not self._pattern or self._pattern.match(each.key))

    def find(self, key: str) -> LogObject | None:
        """A listing of one key, since HEAD gives no reason for a denial, and a coarser date than listings have."""
        if self._is_directory:
            return self._head(key)
        first = next(itertools.chain.from_iterable(map(self._objects, self._pages(key, MaxKeys=1))), None)
        return first if first and first.key == key else None

    def has(self, key: str) -> bool:
        return self.find(key) is not None

    def children(self, folder: str) -> Sequence[str | LogObject]:
        found: dict[str, str | LogObject] = {}
        for page in self._pages(folder, Delimiter="/"):
            found |= {common["Prefix"]: common["Prefix"] for common in page.get("CommonPrefixes", ())}
            found |= {log_object.key: log_object for log_object in _without_markers(self._objects(page))}
        return [found[key] for key in sorted(found)]

    def open(self, log_object: LogObject, start: int = 0, end: int | None = None) -> S3Download:
        (download,) = self._download([(log_object, start, log_object.size if end is None else end)])
        return download

    def open_all(self, objects: Sequence[LogObject]) -> Sequence[S3Download]:
        return self._download([(found, 0, found.size) for found in objects])

    def _download(self, ranges: Sequence[tuple[LogObject, int, int]]) -> Sequence[S3Download]:
        """Wakes the loop once for them all."""
        downloads = [S3Download(self._fs.loop, self.tuning.read_ahead_bytes, self._downloads) for _ in ranges]

        def begin() -> None:
            for download, wanted in zip(downloads, ranges, strict=True):
                download.begin(functools.partial(self._fetch, *wanted))

        if self._stop.is_set:
            self._cancel_all()
        self._fs.loop.call_soon_threadsafe(begin)
        return downloads

    def _cancel_all(self) -> None:
        for future in self._running.copy():
            future.cancel()
        for download in self._downloads.copy():
            download.close()

    def put(self, key: str, content: BinaryIO) -> bool:
        return self._upload(key, content, is_conditional=True)

    def write(self, key: str, content: BinaryIO) -> None:
        self._upload(key, content, is_conditional=False)

    def delete(self, key: str) -> None:
        """A versioned bucket keeps the object behind a marker, which Object Lock allows, and frees its key."""
        try:
            self._send(DELETE, "delete_object", {"Key": key})
        except Cancelled:
            raise
        except Exception as error:
            if not s3_errors.is_absent(error):
                raise s3_errors.deleting_error(error, f"s3://{self._bucket}/{key}") from None

    def _upload(self, key: str, content: BinaryIO, is_conditional: bool) -> bool:
        send = functools.partial(self._send, PUT)
        try:
            takes_md5 = not self._is_directory
            return Upload(key, content, is_conditional, takes_md5, send, self._abort, self.has, self.tuning).run()
        except LogscanError:
            raise
        except Exception as error:
            raise s3_errors.writing_error(error, f"s3://{self._bucket}/{key}", is_conditional) from None

    def _abort(self, upload: Mapping[str, Any]) -> None:
        """Parts are billed until their upload is aborted, so this is sent even once the command is stopped."""
        request = _with_retries(self.tuning, lambda: self._request("abort_multipart_upload", upload))
        count = functools.partial(self._traffic.use, Use(DELETE, self.place))
        self._submit(asyncio.wait_for(request, ABORT_SECONDS), count).result()

    def _named(self) -> Iterator[LogObject]:
        """The path means the first of these that exists: a folder, an object, the start of some keys, a glob."""
        folder = self._path.removesuffix("/") + "/" if self._path else ""
        for prefix in dict.fromkeys([folder, self._path]):
            if self._is_directory and prefix != folder and (found := self._head(prefix)):
                return iter([found])
            objects = self._under(prefix)
            if first := next(objects, None):
                self._prefix = prefix
                is_the_object = prefix != folder and first.key == prefix
                return itertools.chain([first], () if is_the_object else objects)
        start, pattern = split_glob(self._path) or ("", None)
        self._prefix, self._pattern = start, pattern
        return (each for each in self._under(start) if pattern.match(each.key)) if pattern else iter(())

    def _under(self, prefix: str) -> Iterator[LogObject]:
        """The objects whose keys start so, in key order, with folder markers."""
        if not self._is_directory:
            yield from Lanes(functools.partial(self._pages_after, prefix), self._folders_in, self.tuning).objects(
                prefix
            )
            return
        # A directory bucket lists only whole folders, and in no order.
        folder = prefix[: prefix.rfind("/") + 1]
        if folder == prefix:
            objects = itertools.chain.from_iterable(map(self._objects, self._pages(folder)))
            yield from sorted(objects, key=lambda each: each.key)
            return
        for child in self.children(folder):
            if isinstance(child, str):
                yield from self._under(child) if child.startswith(prefix) else ()
            elif child.key.startswith(prefix):
                yield child

    def _pages_after(self, prefix: str, key: str) -> Pages:
        pages = self._pages(prefix, StartAfter=key) if key else self._pages(prefix)
        return ([*self._objects(page)] for page in pages)

    def _folders_in(self, prefix: str) -> Sequence[str]:
        return [common["Prefix"] for common in next(self._pages(prefix, Delimiter="/")).get("CommonPrefixes", ())]

    def _pages(self, prefix: str, **options: str | int) -> Iterator[dict[str, Any]]:
        """A page may be empty and still not be the last."""
        request = {"Prefix": prefix, "MaxKeys": self.tuning.page_keys, **options}
        while True:
            try:
                page = self._send(LIST, "list_objects_v2", request)
            except Cancelled:
                raise
            except Exception as error:
                raise self._listing_error(error) from None
            if "IsTruncated" not in page or (page["IsTruncated"] and not page.get("NextContinuationToken")):
                raise s3_errors.not_s3(self._client.meta.endpoint_url)
            yield page
            if not page["IsTruncated"]:
                return
            request["ContinuationToken"] = page["NextContinuationToken"]

    def _head(self, key: str) -> LogObject | None:
        try:
            head = self._send(GET, "head_object", {"Key": key})
        except Cancelled:
            raise
        except Exception as error:
            if s3_errors.is_absent(error):
                return None
            raise self._listing_error(error) from None
        if not {"ContentLength", "LastModified"} <= head.keys():
            raise s3_errors.not_s3(self._client.meta.endpoint_url)
        return self._object({**head, "Key": key, "Size": head["ContentLength"]})

    def _listing_error(self, error: Exception) -> SourceError:
        return s3_errors.listing_error(error, self.name, self._bucket, self._client.meta.endpoint_url)

    def _objects(self, page: Mapping[str, Any]) -> Iterator[LogObject]:
        return map(self._object, page.get("Contents", ()))

    def _object(self, entry: Mapping[str, Any]) -> LogObject:
        key, size, tag, modified = entry["Key"], entry["Size"], entry.get("ETag", ""), entry["LastModified"].timestamp()
        stamp = tag and f"{tag}:{size}:{int(modified)}"
        url, storage_class = f"s3://{self._bucket}/{key}", sys.intern(entry.get("StorageClass", ""))
        return LogObject(url, key, size, tag, modified, stamp=stamp, storage_class=storage_class)

    def _send(self, what: str, operation: str, request: Mapping[str, Any]) -> dict[str, Any]:
        try:
            return self._start(_with_retries(self.tuning, lambda: self._request(operation, request)), what).result()
        except concurrent.futures.CancelledError:
            raise Cancelled from None

    async def _request(self, operation: str, request: Mapping[str, Any]) -> dict[str, Any]:
        if "Body" in request:
            request["Body"].seek(0)
        call = getattr(self._client, operation)
        answer: dict[str, Any] = await call(Bucket=self._bucket, **request, **self._fs.req_kw)
        s3_errors.check_confirmed(operation, answer)
        return answer

    async def _fetch(self, log_object: LogObject, start: int, end: int, download: S3Download) -> None:
        """Downloads with one GET. If it breaks, the next takes up the same version where it left off."""
        received = start
        count_request.set(count := self._counting(Use(GET, self.place, log_object.storage_class)))

        async def read_rest() -> None:
            nonlocal received
            conditions = {"IfMatch": log_object.version} if log_object.version else {}
            conditions |= {"Range": f"bytes={received}-{end - 1}"} if end - received < log_object.size else {}
            body, length = await self._getter.get(log_object.key, conditions, count)
            async with body:
                if length not in (None, end - received):
                    raise Unreadable(REPLACED)
                while chunk := await body.read(self.tuning.chunk_bytes):
                    received += len(chunk)
                    self._traffic.use(Use(STORED, self.place, log_object.storage_class), len(chunk))
                    await download.deliver(chunk)
            if received < end:
                raise ConnectionError("the response ended early")

        try:
            # A larger one may wait for its reader, who may be waiting for a small one.
            async with self._small_gets if end - start < self.tuning.read_ahead_bytes else contextlib.nullcontext():
                await _with_retries(self.tuning, read_rest, lambda: received)
        except (Unreadable, Cancelled):
            raise
        except Exception as error:
            if s3_errors.is_transient(error):
                self._failures_in_a_row += 1
            if self._failures_in_a_row >= self.tuning.max_failures_in_a_row:
                raise s3_errors.store_is_down(error, self._client.meta.endpoint_url) from None
            raise s3_errors.reading_error(error) from None
        self._failures_in_a_row = 0

    def _counting(self, use: Use) -> Callable[[], None]:
        """Counts a request, or refuses it after a stop: the totals are then fixed before the loop hears of that."""
        return functools.partial(self._stop.unless_set, functools.partial(self._traffic.use, use))

    def _start(self, work: Coroutine[Any, Any, T], what: str) -> concurrent.futures.Future[T]:
        future = self._submit(work, self._counting(Use(what, self.place)))
        self._running.add(future)
        future.add_done_callback(self._running.discard)
        if self._stop.is_set:
            future.cancel()
        return future

    def _submit(self, work: Coroutine[Any, Any, T], count: Callable[[], None]) -> concurrent.futures.Future[T]:
        context = contextvars.copy_context()
        context.run(count_request.set, count)
        return context.run(asyncio.run_coroutine_threadsafe, work, self._fs.loop)


def _without_markers(objects: Iterable[LogObject]) -> Iterator[LogObject]:
    return (each for each in objects if each.size or not each.key.endswith(("/", "_$folder$")))


async def _with_retries(tuning: Tuning, request: Callable[[], Awaitable[T]], progress: Callable[[], int] = int) -> T:
    """The only layer of retries. An attempt that made progress starts the count again."""
    failures = 0
    while True:
        before = progress()
        try:
            return await request()
        except Exception as error:
            failures = 1 if progress() > before else failures + 1
            if failures == ATTEMPTS or not s3_errors.is_transient(error):
                raise
        await asyncio.sleep(tuning.first_backoff_seconds * 2 ** (failures - 1) * random.uniform(0.5, 1))
