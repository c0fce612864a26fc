"""Objects to Arrow batches: list, fetch, decompress, frame, filter and extract. It knows no language and no SQL."""
