"""The public methods, and the run that they share."""
