"""The public functions. Each checks its arguments, calls a procedure and wraps the answer."""
