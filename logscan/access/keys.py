"""The parts of a cached column's key."""

from __future__ import annotations

from logscan.access.narrowing import TIME_FORMS
from logscan.access.tables import OpenTable
from logscan.plan.athena_names import matches_more
from logscan.plan.expressions import Field, Form
from logscan.scanner.event_time import latest_time
from logscan.scanner.request import READING_VERSION, ScanRequest
from logscan.scanner.splits import Split
from logscan.storage import LogObject
from logscan.storage.cache import key_of
from logscan.storage.kinds import is_named_as_archive

WHOLE_EVENT_FORMS = (
    Form.EVENT,
    Form.TEXT_FIELDS,
    Form.LINE,
    Form.PLAIN_LINE,
    Form.WORDS,
    Form.IN_WORDS,
    Form.IN_LINE,
    Form.TERMS,
    Form.MESSAGE,
    Form.OUTLINE,
)


def source_key(table: OpenTable) -> bytes:
    """The key of the fact that something of the source has been kept, without which `explain` need not list it."""
    return key_of("kept of", table.store.url)


def needs_members(found: LogObject, request: ScanRequest) -> bool:
    """Whether the scan asks which of an archive's members each event is from, which no cache or index knows."""
    wants_source = any(field.form == Form.SOURCE for _, field in request.columns)
    return wants_source and (found.is_stream or is_named_as_archive(found))


def is_cacheable(split: Split, request: ScanRequest) -> bool:
    """Nothing can be kept of an object that has no version."""
    return bool(split.object.stamp) and not needs_members(split.object, request)


def place_of(split: Split, request: ScanRequest) -> bytes | None:
    """What tells a split's events from any others. None if they cannot be cached."""
    if not is_cacheable(split, request):
        return None
    found, shaping = split.object, request.options.shaping(split.object)
    return key_of(found.url, found.stamp, found.fields, latest_time(found), split.extent, *shaping)


def label_of(field: Field, request: ScanRequest) -> tuple[object, ...]:
    """All that the column's values depend on, besides the split."""
    options = request.options
    label: tuple[object, ...] = (
        Form.NUMBER.value if field.form == Form.NUMBER_IF_ANY else field.form.value,
        [tuple(part) if matches_more(field.name) else (part.text, part.exact) for part in field.name],
        (READING_VERSION, options.format_key, options.time_format),
        (options.time_field, options.tz) if field.form in TIME_FORMS else (),
    )
    if field.form == Form.TERMS and request.terms:
        label += (request.terms.digest,)
    if field.members:
        label += ([[tuple(part) for part in name] for name in field.members],)
    if field.sieve:
        label += ([[tuple(needle) for needle in clause] for clause in field.sieve],)
    if request.reads_text_fields and (field.name or field.form == Form.EVENT):
        return (*label, "in text too")
    return label
