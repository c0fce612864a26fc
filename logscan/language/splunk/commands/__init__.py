"""The commands. Each reads its arguments from the cursor, and makes rows from rows."""

from logscan.language.splunk.commands import (
    charts,
    combining,
    extracting,
    fields,
    generating,
    ordering,
    stats,
    transaction,
)
from logscan.language.splunk.commands.table import COMMANDS

__all__ = ["COMMANDS", "GROUPS"]

# Importing a module adds its commands to the table.
GROUPS = (fields, extracting, ordering, stats, charts, transaction, combining, generating)
