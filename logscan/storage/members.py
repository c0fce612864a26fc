"""Several paths or prefixes of one store, listed in turn as one source."""

from __future__ import annotations

import itertools
import os
from collections.abc import Hashable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor

from logscan.common.errors import NoObjects, NoSuchPath
from logscan.storage import LogObject, Store
from logscan.storage.local import is_standard_output

_LISTED_AT_ONCE = 16


class Members:
    def __init__(self, stores: Sequence[Store]) -> None:
        """Raises SourceError for the first that does not exist, before any row can have been given."""
        self._stores = stores
        self._started = self._start()

    def again(self) -> Members:
        """The same, for another thread to list."""
        return Members(self._stores)

    def list(self) -> Iterator[LogObject]:
        """Each one's objects in key order, without those that an earlier one had."""
        started, self._started = self._started or self._start(), []
        seen: set[Hashable] = set()
        for store, objects in zip(self._stores, started, strict=True):
            for found in objects:
                if not store.is_remote and _is_own_output(found):
                    continue
                if len(self._stores) > 1:
                    if (identity := identity_of(found, store)) in seen:
                        continue
                    seen.add(identity)
                yield found

    def _start(self) -> Sequence[Iterator[LogObject]]:
        if not self._stores[0].is_remote:
            return [store.list() for store in self._stores]
        with ThreadPoolExecutor(_LISTED_AT_ONCE, "logscan-lister") as pool:
            return [*pool.map(_not_empty, self._stores)]


class AwaitedMembers(Members):
    """Local paths that are listed again and again, and may be missing for a while."""

    def _start(self) -> Sequence[Iterator[LogObject]]:
        self.missing: dict[Store, NoSuchPath] = {}
        return [self._unless_missing(store) for store in self._stores]

    def _unless_missing(self, store: Store) -> Iterator[LogObject]:
        try:
            return store.list()
        except NoSuchPath as error:
            self.missing[store] = error
            return iter(())


def identity_of(found: LogObject, store: Store) -> Hashable:
    """What is the same for an object, by whichever source or link it is reached."""
    return (store.endpoint, found.url) if store.is_remote else os.path.realpath(found.key)


def _not_empty(store: Store) -> Iterator[LogObject]:
    """An empty prefix cannot be told from a misspelt one, as an empty folder can."""
    objects = store.list()
    if (first := next(objects, None)) is None:
        raise NoObjects(f"There are no objects in {store.name}. Check the path, which is case-sensitive.")
    return itertools.chain([first], objects)


def _is_own_output(found: LogObject) -> bool:
    """A shell's glob may match the file that the rows go to."""
    try:
        return not found.is_stream and is_standard_output(os.stat(found.key))
    except OSError:
        return False
