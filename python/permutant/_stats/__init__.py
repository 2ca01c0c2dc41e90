"""Estimates, and every formula for an error, an interval or a p-value."""
