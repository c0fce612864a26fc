"""JSON"""

from __future__ import annotations

import json
import re

from logscan.errors import StatementError
from logscan.functions.table import constant, declarer
from logscan.plan import types
from logscan.plan.expressions import Call, Expr, FieldName, Template, text

define = declarer(__name__)

_STEP = re.compile(
    r"""\.(?P<word>[^.\[\]*]+)|\[(?:(?P<bare>\w+)|"(?P<double>(?:[^"\\]|\\.)*)"|'(?P<single>[^']*)')\]"""
)
_MAX_INDEX_DIGITS = 15


def field_in(value: Expr, name: FieldName) -> Expr:
    """The field of that name in an event, or in text that holds a JSON object."""
    # In an event, a line that is not JSON has the field `message`. In a value, it has none.
    source = "$0" if value.type == types.EVENT else r"""CASE WHEN regexp_matches($0, '^\s*\{\s*"') THEN $0 END"""
    return Call("$field", (value, text(json.dumps(name))), Template(f"logscan_field({source}, $1)"), type=types.UNCAST)


def path_argument(path: Expr) -> Expr:
    """A JSON path as the kernel takes it: a list of steps, each a key and an index or -1."""
    written: str = constant(path, "A JSON path")
    rest = written[1:] if written.startswith("$") else written if written.startswith("[") else "." + written
    steps, position = [], 0
    while position < len(rest):
        step = _STEP.match(rest, position)
        if step is None:
            raise StatementError("""Invalid JSON path. Write steps such as $.a.b, $.list[0] and $["a.b"].""")
        key = step[step.lastgroup or 0]
        key = re.sub(r"\\(.)", r"\1", key) if step["double"] else key
        is_index = key.isascii() and key.isdigit() and len(key) <= _MAX_INDEX_DIGITS
        steps.append((key, int(key) if is_index else -1))
        position = step.end()
    return text(json.dumps(steps))


def _extract_scalar(value: Expr, path: Expr) -> Expr:
    template = Template("logscan_json_scalar($0, $1)")
    return Call("json_extract_scalar", (value, path_argument(path)), template, type=value.type)


define("json_extract_scalar", "The string, number or boolean at a path, as text. NULL for anything else.").rule(
    "S, varchar -> S", _extract_scalar
)
