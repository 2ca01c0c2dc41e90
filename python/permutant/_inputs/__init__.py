"""Checks the arguments that hold data, and wraps X in each container that users hold it in."""
