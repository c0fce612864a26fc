"""A term on a field also holds if it does of one of the values that the name has in arrays."""

from __future__ import annotations

from collections.abc import Callable

from logscan.plan import types
from logscan.plan.expressions import Call, Expr, Field, Form, Lambda, Parameter, Template, new_id
from logscan.plan.properties import Property

# The kernel's elements.h says how the values are joined.
_VALUES = "list_transform(string_split($1, chr(31) || ',')[2:], lambda v: replace(v, chr(31) || '.', chr(31)))"
_SOME_PASS = f"len(list_filter({_VALUES}, $2)) > 0"
_EITHER = f"($0 OR CASE WHEN $1 IS NOT NULL THEN {_SOME_PASS} END)"
_INSTEAD = f"CASE WHEN $1 IS NULL THEN $0 ELSE {_SOME_PASS} END"


def of_any_value(field: Expr, test: Callable[[Expr], Expr], tests_whole_array: bool = True) -> Expr:
    """The test of a field or of any element. A field that is an array is also tested as the text that it is."""
    own = test(field)
    if not (isinstance(field, Field) and field.form == Form.TEXT):
        return own
    element = Parameter(new_id(), type=types.UNCAST)
    args = own, Field(field.scan, Form.ELEMENTS, field.name), Lambda((element,), test(element), type=types.BOOLEAN)
    template = Template(_EITHER if tests_whole_array else _INSTEAD, strict=False, properties=Property.OR_OF_ELEMENT)
    return Call("$or_element", args, template, type=types.BOOLEAN)
