"""Each piece of work on a branch of its own. Files go in, and only a git diff comes out."""
