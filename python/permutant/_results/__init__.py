"""What the methods return."""
