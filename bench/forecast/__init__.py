"""Measures the neural core on an event log: `python -m bench.forecast LOG`."""
