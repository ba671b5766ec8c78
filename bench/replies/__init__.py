"""Measures the judge on real agents' replies. The method is in docs/accuracy.md."""
