"""Forecasts of open work. Nothing here needs torch; `core` is the part that does."""
