"""The kernel's readings of text as an array or an object, which `schema_infer.nesting` calls."""

from __future__ import annotations

import functools
import json
from collections import Counter

import pyarrow as pa

from logscan.scanner import strings

Misfits = Counter[tuple[str, str]]
"""How many values were not what they were read as, by their name and that thing."""

_decoded = functools.lru_cache(maxsize=1024)(json.loads)


def read_nested(texts: pa.ChunkedArray, encoded: pa.ChunkedArray) -> tuple[pa.Array, Misfits]:
    operation, label, *parameters = _decoded(encoded[0].as_py())
    misfits: Misfits = Counter()
    match operation:
        case "elements":
            shape, result = "an array", strings.nested_elements(texts, False)
        case "children":
            shape, result = "an array or a map", strings.nested_elements(texts, True)
        case "entries":
            shape, result = "a map", strings.nested_entries(texts)
        case "members":
            shape, result = "an object", strings.nested_members(texts, *parameters)
        case _:
            names, element = parameters
            shape = "an array"
            result, misfits[element, "an object"] = strings.nested_columns(texts, names)
    misfits[label, shape] += result.null_count - texts.null_count
    return result, +misfits
