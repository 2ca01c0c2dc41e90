"""Models: how each is called or read, and which engine serves it."""
