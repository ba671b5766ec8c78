"""The reaction policy: the part that is logged, and the part that stays on this machine."""
