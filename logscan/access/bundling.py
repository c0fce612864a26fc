"""Gathers neighbouring small objects into bundles, so that each is routed, read and cached as one split."""

from __future__ import annotations

import os
from collections.abc import Iterable, Iterator

import xxhash

from logscan.common.tuning import Tuning
from logscan.scanner import row_blocks
from logscan.scanner.splits import Bundle, MeasuredObject, Split
from logscan.storage import LogObject
from logscan.storage.cache.database import ANY_ENDING
from logscan.storage.kinds import is_named_as_archive, is_named_as_parquet

_MOST_OVER_USUAL = 3
_MOST_IN_LARGEST_OBJECTS = 8


def bundled(wholes: Iterable[Split], tuning: Tuning) -> Iterator[Split]:
    """The same objects in the same order. The first few stay single, so that a query that ends early reads little.

    A bundle ends at a name with a certain hash. So an object that is added, changed or out of range alters only its
    own bundle, and the cache still has the others.
    """
    most_objects = _MOST_OVER_USUAL * tuning.bundle_objects
    most_bytes = _MOST_IN_LARGEST_OBJECTS * tuning.bundled_object_bytes
    held: list[Split] = []
    met = size = 0
    try:
        for whole in wholes:
            is_small = _is_small(whole, tuning)
            met += is_small
            if not is_small or met <= tuning.single_objects:
                yield from _as_one(held)
                held, size = [], 0
                yield whole
                continue
            held.append(whole)
            size += whole.object.size
            is_last = xxhash.xxh3_64_intdigest(whole.object.url.encode(errors="replace")) % tuning.bundle_objects == 0
            if is_last or len(held) >= most_objects or size >= most_bytes:
                yield from _as_one(held)
                held, size = [], 0
    except Exception:
        yield from _as_one(held)  # What was listed before a failure may be all that the query needs.
        raise
    yield from _as_one(held)


def _is_small(whole: Split, tuning: Tuning) -> bool:
    """Whether it is small, and would be read whole and from its raw bytes."""
    found = whole.object
    return (
        type(whole) in (Split, MeasuredObject)
        and 0 < found.size <= min(tuning.bundled_object_bytes, tuning.range_bytes)
        and bool(found.stamp)
        and len(whole.stretches) < 2
        and not (found.key.endswith(row_blocks.SUFFIX) or is_named_as_archive(found) or is_named_as_parquet(found))
    )


def _as_one(wholes: list[Split]) -> list[Split]:
    if len(wholes) < 2:
        return wholes
    objects = [whole.object for whole in wholes]
    versions = "\0".join([f"{each.url}\0{each.stamp} {int(each.modified or 0)} {each.fields}" for each in objects])
    stand_in = LogObject(
        url=os.path.commonprefix([each.url for each in objects]) + ANY_ENDING,  # noqa: RUF071 - keys are no paths
        key="",
        size=sum([each.size for each in objects]),
        modified=0,
        stamp=xxhash.xxh3_128_hexdigest(versions.encode(errors="backslashreplace")),
    )
    return [Bundle(wholes[0].number, stand_in, tuple(wholes))]
