"""Runs a plan: row-wise stages on reader threads, and whole-set stages as one DuckDB query."""
