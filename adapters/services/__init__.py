"""Keeps the reactor, duty loops and followers running, through the system's service manager."""
