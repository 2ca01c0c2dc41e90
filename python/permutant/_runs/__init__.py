"""What the methods share: checked arguments, donors, the run and the refit loop."""
