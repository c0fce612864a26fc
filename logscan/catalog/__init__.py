"""What logscan keeps about sources: named stores, indexes and row blocks. docs/storage.md gives their formats."""
