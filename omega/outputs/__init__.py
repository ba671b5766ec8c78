"""What a record keeps of a tool's output: a runner's counts, and enough text to test a claim."""

from omega.outputs.keeping import CUT, counts_in, kept_output
from omega.outputs.summaries import RunnerCounts

__all__ = ["CUT", "RunnerCounts", "counts_in", "kept_output"]
