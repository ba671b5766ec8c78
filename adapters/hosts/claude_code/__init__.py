"""Claude Code: its transcripts, and how to run it."""
