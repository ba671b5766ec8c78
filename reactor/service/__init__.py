"""The running reactor: it folds the log, answers reads, and tells callers what was decided."""
