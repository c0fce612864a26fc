"""Rules for sorting by time: fractions of a second count, and a page of the newest or oldest rows stops the scan."""

from __future__ import annotations

import dataclasses

from logscan.plan.expressions import Call, Expr, Field, Form, SortKey
from logscan.plan.nodes import Extend, Filter, Gather, Limit, Plan, Query, Sort, Summary, TimeOrder, Unnest, inputs
from logscan.plan.properties import Property
from logscan.plan.tree import Tree, find_all, rewrite

_KEEP_ORDER = Property.SAME, Property.SAME_NUMBER, Property.SAME_MOMENT


def fraction_keys(keys: tuple[SortKey, ...], source: Plan) -> tuple[SortKey, ...]:
    """What breaks the ties of keys that sort by an event's time, which is in whole seconds.

    They go after all the keys, so that rows which show the same time are still in the order of the next key.
    """
    return tuple(
        dataclasses.replace(key, value=Field(time.scan, form))
        for key in keys
        if (time := time_sorted_by(key.value, source))
        for form in (Form.TIME, Form.NANOS)
    )


def time_sorted_by(value: Expr, source: Plan) -> Field | None:
    """The event's time, if the value is in the same order."""
    while not isinstance(value, Field):
        if isinstance(value, Call) and any(map(value.has, _KEEP_ORDER)):
            value = value.args[0]
        elif defined := _definition(value, source):
            value = defined
        else:
            return None
    return value if value.form == Form.TIME else None


def stop_at_page_edge(query: Query) -> Query:
    """Tells a scan that only its newest rows, or its oldest, are wanted."""

    def told(node: Tree) -> Tree:
        match node:
            case Limit(Sort(Gather(stages, ordered=False) as gather, (first, *_) as keys), offset, int(count)) if count:
                time = time_sorted_by(first.value, stages)
                if time and time in gather.columns and not isinstance(stages, Summary):
                    keeps_every_event = not any(find_all(stages, Filter)) and not any(find_all(stages, Unnest))
                    order = TimeOrder(offset + count, first.descending, first.nulls_first, keeps_every_event)
                    return Limit(Sort(dataclasses.replace(gather, by_time=order), keys), offset, count)
        return node

    return rewrite(query, told)


def _definition(column: Expr, source: Plan) -> Expr | None:
    plans = [source]
    while plans:
        plan = plans.pop()
        for name, value in plan.assignments if isinstance(plan, Extend) else ():
            if name == column:
                return value
        plans.extend(inputs(plan))
    return None
