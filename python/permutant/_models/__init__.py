"""Calls, reads, checks and refits the user's model. Nothing here scores a prediction."""
