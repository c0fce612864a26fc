"""The commands. Each reads its arguments from the cursor, and makes rows from rows."""

from logscan.language.splunk.commands import (
    charts,
    extraction,
    fields,
    generating,
    joins,
    ordering,
    pivots,
    stats,
    templates,
    transaction,
)
from logscan.language.splunk.commands.registry import COMMANDS

__all__ = ["COMMANDS", "GROUPS"]

# Importing a module adds its commands to the table.
GROUPS = (fields, extraction, ordering, stats, charts, transaction, joins, generating, pivots, templates)
