"""Learns the weights that the wheel ships, from pointers to public transcripts."""
