"""Marginal importance for a lazy frame, chunk by chunk, with donors from a sample of all rows."""
