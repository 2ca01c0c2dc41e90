"""Checks the arguments that the public functions share."""
