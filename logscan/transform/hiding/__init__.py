"""Keeps a value that a job hides, by its script or by `redact`, from reaching a destination by another way.

`lineage` says where each value came from, and `leaks` which of them the script hides. `tracing` finds their `traces`,
the texts that carry them. `scrubbing` takes them out of those texts, with `drops` for whole fields, and `redaction`
does the same for the names in `redact`. Both write `twins` of the script's values.
`overlaps` knows which of a log's fields share their text, and `rules` counts what was hidden.
`payloads` is for the events whose `message` repeats their fields.
"""
