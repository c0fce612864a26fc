"""Checks the option `params`."""

from __future__ import annotations

import math
import numbers
from collections.abc import Mapping, Set
from datetime import date
from decimal import Decimal

from logscan.common.errors import UsageError
from logscan.language.given import PLACEHOLDER, Scalar, Value
from logscan.language.syntax import MAX_BYTES

MAX_VALUES = 100_000


def checked_parameters(params: object) -> dict[str, Value]:
    if not isinstance(params, Mapping):
        raise UsageError(f"params must be a dict of names and values, not {type(params).__name__}.")
    checked: dict[str, Value] = {}
    for name, value in params.items():
        if not (isinstance(name, str) and PLACEHOLDER.fullmatch(f"${name}")):
            raise UsageError(f"A parameter's name is letters, digits and _, with no $ or leading digit, not {name!r}.")
        if not isinstance(value, list | tuple | Set):
            checked[name] = _scalar(name, value)
        elif len(value) > MAX_VALUES:
            raise UsageError(f"The parameter {name} has over {MAX_VALUES:,} values. For a long list, use terms.")
        else:
            checked[name] = tuple(_scalar(name, each) for each in value)
    return checked


def _scalar(name: str, value: object) -> Scalar:
    if isinstance(value, str):
        try:
            size = len(value.encode())
        except UnicodeEncodeError:
            raise UsageError(f"The parameter {name} is not valid UTF-8.") from None
        if size > MAX_BYTES:
            raise UsageError(f"The parameter {name} is {size:,} bytes long, and the limit is 1 MB.")
        return value
    if value is None or isinstance(value, bool | date):
        return value
    if isinstance(value, numbers.Integral) and abs(int(value)) < 10**38:
        return int(value)
    if isinstance(value, numbers.Integral) or (isinstance(value, numbers.Real | Decimal) and not math.isfinite(value)):
        raise UsageError(f"The parameter {name} must be a finite number, of at most 38 digits if it is whole.")
    if isinstance(value, numbers.Real | Decimal):
        return value if isinstance(value, Decimal) else float(value)
    raise UsageError(
        f"The parameter {name} must be a string, number, bool, date, datetime or None, or a list of those, "
        f"not {type(value).__name__}."
    )
