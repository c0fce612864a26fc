"""An object that several of a table's sources name is the first one's."""

from __future__ import annotations

import threading
from collections.abc import Hashable, Sequence

from logscan.access.tables import OpenTable
from logscan.catalog.urls import may_overlap, would_list
from logscan.storage import LogObject
from logscan.storage.members import identity_of


def leave_to_earlier(tables: Sequence[OpenTable]) -> None:
    """Has each listing leave out what an earlier one names, whether or not a range or a filter then skips it there."""
    owners = [_Owner(table) for table in tables]
    for place, table in enumerate(tables):
        if earlier := [owner for owner in owners[:place] if _may_share(owner.table, table)]:
            table.listing.is_anothers = _Earlier(table, earlier).have


class _Owner:
    """What a source names. It is listed for that only if another source has an object that could be among them."""

    def __init__(self, table: OpenTable) -> None:
        self.table = table
        self._lock = threading.Lock()
        self._named: set[Hashable] | None = None

    def names(self, found: LogObject, identity: Hashable) -> bool:
        table = self.table
        if table.template and table.store.is_remote and not would_list(table.table.source, *found.url.rsplit("/", 1)):
            return False
        with self._lock:
            if self._named is None:
                self._named = {identity_of(each, table.store) for each in table.listing.everything()}
        return identity in self._named


class _Earlier:
    def __init__(self, table: OpenTable, owners: Sequence[_Owner]) -> None:
        self._store = table.store
        self._owners = owners

    def have(self, found: LogObject) -> bool:
        identity = identity_of(found, self._store)
        return any(owner.names(found, identity) for owner in self._owners)


def _may_share(first: OpenTable, second: OpenTable) -> bool:
    """Any two local sources may, since a link can lead anywhere."""
    if not (first.store.is_remote or second.store.is_remote):
        return True
    if first.store.is_remote != second.store.is_remote or first.store.endpoint != second.store.endpoint:
        return False
    return may_overlap(first.table.source, second.table.source)
