"""Splunk's types of command, which `explain` gives to the stages of every language."""

from __future__ import annotations

from logscan.plan import nodes

DISTRIBUTABLE = "distributable streaming"
CENTRALIZED = "centralized streaming"
TRANSFORMING = "transforming"
GENERATING = "generating"
ORCHESTRATING = "orchestrating"
DATASET = "dataset processing"


def type_of(stage: nodes.Plan) -> str:
    match stage:
        case nodes.Scan() | nodes.Values():
            return GENERATING
        case nodes.Filter() | nodes.Extend() | nodes.Unnest():
            return DISTRIBUTABLE
        case nodes.Limit() | nodes.Gather() | nodes.Around(keys=()) | nodes.Transactions():
            return CENTRALIZED
        case nodes.Aggregate():
            return TRANSFORMING
        case nodes.Local():
            return ORCHESTRATING
    return DATASET
