"""A query that goes on after what is there, with the events that arrive.

`command` runs the statement's row-wise stages on what a `Tail` of each source finds. A tail lists and reads as a job
does, through `engine.incremental`, and keeps its cursors in memory.
"""
