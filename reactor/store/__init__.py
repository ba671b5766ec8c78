"""The DuckDB file: the fold's state and history, written in batches and always rebuildable."""
