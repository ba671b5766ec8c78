"""Obligations as the cases of a forecast, and the files that forecasts keep in the home."""
