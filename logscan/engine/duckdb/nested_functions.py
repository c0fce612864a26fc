"""The kernel's readings of text as an array or an object, which `schema_infer.nesting` calls."""

from __future__ import annotations

import functools
import json
from collections import Counter

import pyarrow as pa
import pyarrow.compute as pc

from logscan.scanner import strings

Misfits = Counter[tuple[str, str]]
"""How many values were not what they were read as, by their name and that thing."""

_ARRAY_OF_NO_OBJECTS = r"^\s*\[\s*[^\s\]{][^{]*$"
_decoded = functools.lru_cache(maxsize=1024)(json.loads)


def read_nested(texts: pa.ChunkedArray, encoded: pa.ChunkedArray) -> tuple[pa.Array, Misfits]:
    operation, label, *parameters = _decoded(encoded[0].as_py())
    match operation:
        case "elements":
            shape, result = "an array", strings.nested_elements(texts, False)
        case "children":
            shape, result = "an array or a map", strings.nested_elements(texts, True)
        case "entries":
            shape, result = "a map", strings.nested_entries(texts)
        case "members":
            shape, result = "an object", strings.nested_members(texts, *parameters)
        case "expanded" if len(parameters[0]) == 2:
            entries = strings.nested_entries(texts)
            others = pc.if_else(entries.is_null(), texts, pa.nulls(len(texts), texts.type))
            split = strings.nested_columns(pc.replace_substring_regex(others, _ARRAY_OF_NO_OBJECTS, ""), *parameters)
            return pc.coalesce(entries, split), misfits_in_columns(split, label, 2, "a map or an array of objects")
        case _:
            result = strings.nested_columns(texts, *parameters)
            return result, misfits_in_columns(result, label, len(parameters[0]))
    return result, +Counter({(label, shape): result.null_count - texts.null_count})


def misfits_in_columns(split: pa.Array | pa.ChunkedArray, label: str, members: int, shape: str = "an array") -> Misfits:
    """What did not fit, among arrays that the kernel has split into columns for so many members."""
    sizes = pc.list_value_length(pc.list_flatten(split))
    not_objects = pc.sum(sizes[members :: members + 1]).as_py() or 0
    return +Counter({(label, shape): sizes.null_count // members, (label and f"{label}[]", "an object"): not_objects})
