"""What a record keeps of a tool's output: a runner's counts, and enough text to test a claim."""

from omega.outputs.keeping import CUT, kept_output

__all__ = ["CUT", "kept_output"]
