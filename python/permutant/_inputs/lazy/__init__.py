"""Frames that are too large to load: how to read them in chunks, and how to sample them."""
