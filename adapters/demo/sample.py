"""A model-written history of a fictional fleet, for a first look at a readback."""

from datetime import UTC, datetime
from pathlib import Path

PATH = Path(__file__).with_name("sample.jsonl")
AS_OF = datetime(2026, 3, 17, 17, tzinfo=UTC)
