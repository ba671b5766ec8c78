"""Measures the judge on real agents' replies. The method is in docs/design/accuracy.md."""
