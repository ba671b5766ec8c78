"""The hook: a baseline at each prompt, and a verdict at each stop."""
