"""Claude Code's history."""
