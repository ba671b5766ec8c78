"""Memory, derived from the log: plans for grants, timelines, the journal and the digest."""
