"""Recurring duties: when a schedule comes round, and the request that each occurrence makes."""
