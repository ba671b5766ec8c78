"""`reactor tui`: the queues, debts and signals, live in a terminal."""
