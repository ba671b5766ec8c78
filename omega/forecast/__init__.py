"""Forecasts of open work. Nothing here needs torch; `omega.core` is the part that does."""
