"""SLS's SPL: each stage takes a Document and gives another."""

from __future__ import annotations

import dataclasses
from collections.abc import Mapping, Sequence

from logscan.common.errors import Span, StatementError, did_you_mean
from logscan.language.expressions import Binder, field_name, whole_number
from logscan.language.grouping import Grouping
from logscan.language.remainder import ABSENT, NOTHING
from logscan.language.spl import parsing, projection
from logscan.language.spl.document import Document, NamedField
from logscan.language.spl.instructions import arguments_of, check_distinct
from logscan.language.spl.measures import measure_of
from logscan.language.syntax import Node, blamed_on, refuse
from logscan.plan import types
from logscan.plan.expressions import Column, Expr, Field, FieldName, Form, SortKey, dotted, integer
from logscan.plan.nodes import Filter, Limit, Output, Query, SetOperation, Sort
from logscan.schema_infer.conversion import expect

MAX_STAGES = 128
INSTRUCTIONS = {**projection.INSTRUCTIONS, **parsing.INSTRUCTIONS}

_TIME_FIELDS = ("__time__", "__time_ns_part__")


def bind_pipeline(document: Document, pipeline: Node, notes: list[str]) -> Document:
    for stage in pipeline.children:
        document = dataclasses.replace(document, stages=document.stages + 1)
        if document.stages > MAX_STAGES:
            raise refuse(f"A pipeline can have at most {MAX_STAGES} stages.", stage)
        with blamed_on(stage):
            document = _bind_stage(document, stage, notes)
    return document


def dataset_named(text: str, span: Span, datasets: Mapping[str, Document]) -> Document:
    if (name := text[slice(*span)]) not in datasets:
        hint = did_you_mean(name, datasets) or (
            f' As a parameter it needs --param {name}=VALUE. To search for it, write "${name}".'
        )
        raise StatementError(f"There is no dataset {name}.{hint}", span)
    return datasets[name]


def together(documents: Sequence[Document]) -> Query:
    """Several outputs as one stream of events, each in turn."""
    inputs = []
    for number, document in enumerate(documents):
        scan = document.scan
        ordinal = [integer(0)] * 2 if scan is None else [Field(scan, Form.BLOCK), Field(scan, Form.POSITION)]
        inputs.append(
            (document.plan, (integer(number), *ordinal, document.as_object(document.named, document.remainder.event())))
        )
    columns = tuple(Column(type=value.type) for value in inputs[0][1])
    merged = SetOperation("UNION ALL", tuple(inputs), columns)
    return Query(Sort(merged, tuple(map(SortKey, columns))), (Output("", columns[-1]),))


def _bind_stage(document: Document, stage: Node, notes: list[str]) -> Document:
    def resolve(name: FieldName) -> Expr:
        value = document.resolve(name)
        if value == ABSENT:
            hint = did_you_mean(dotted(name), (named.name for named in document.named))
            notes.append(f"{dotted(name)} is always NULL in {stage.children[0]}: no earlier stage keeps it.{hint}")
        return value

    binder = Binder(resolve, str(stage.children[0]).lower(), lenient=True)
    match stage:
        case Node("where", [_, condition]):
            return dataclasses.replace(document, plan=Filter(document.plan, binder.condition(condition)))
        case Node("extend", [_, assignments]):
            return _extend(document, assignments, binder)
        case Node("stats", [_, measures, keys]):
            return _stats(document, measures, keys, binder)
        case Node("sort", [_, *keys]):
            if constant := next(
                (key for key in keys if key.children[0].kind in ("number", "string", "parameter")), None
            ):
                raise refuse("Sort by a field, not by a constant.", constant)
            return dataclasses.replace(document, plan=Sort(document.plan, binder.sort_keys(Node("order_by", keys))))
        case Node("limit_stage", [_, *numbers]):
            *offset, count = map(whole_number, numbers)
            return dataclasses.replace(document, plan=Limit(document.plan, sum(offset), count))
    instruction = INSTRUCTIONS[stage.children[0].lower()]
    return instruction.apply(document, arguments_of(instruction, stage))


def _extend(document: Document, assignments: Node, binder: Binder) -> Document:
    """The `extend` stage. Every expression sees the event as it came to the stage."""
    names = [field_name(assignment.children[0]) for assignment in assignments.children]
    check_distinct(names)
    values = []
    for name, assignment in zip(names, assignments.children, strict=True):
        value = binder.bind(assignment.children[1])
        with blamed_on(assignment):
            values.append(expect(value, types.BIGINT, dotted(name)) if dotted(name).lower() in _TIME_FIELDS else value)
    document, columns = document.computing(zip(map(dotted, names), values, strict=True))
    for name, column in zip(names, columns, strict=True):
        document = document.noting_removal("extend", name, column)
    return document.setting(list(zip(names, columns, strict=True)))


def _stats(document: Document, measures: Node, keys: Node | None, binder: Binder) -> Document:
    inside = dataclasses.replace(binder, clause="an aggregate")
    binder = dataclasses.replace(binder, inside_aggregate=inside)
    paths = keys.children if keys else []
    nodes = [(field_name(path), Node("reference", [path])) for path in paths] + list(map(measure_of, measures.children))
    names = [name for name, _ in nodes]
    check_distinct(names)
    values = [binder.bind(value) for _, value in nodes]
    grouping = Grouping(
        document.plan, [values[: len(paths)]], binder.places, "must be after `by`, or inside an aggregate"
    )
    results = [grouping.apply(value) for value in values]
    table = dataclasses.replace(document, plan=grouping.plan(), scan=None, remainder=NOTHING, named=())
    table, columns = table.computing(zip(map(dotted, names), results, strict=True))
    return dataclasses.replace(table, named=tuple(map(NamedField, map(dotted, names), columns)))
