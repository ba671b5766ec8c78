"""The hooks of Claude Code and Codex: a baseline at each prompt, and a verdict at each stop."""
