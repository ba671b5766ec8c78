"""Keeps a home's outlook up to date, in a process apart from the fold's."""
