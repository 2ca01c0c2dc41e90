"""What each method does with an evaluator. They return estimates, never results."""
