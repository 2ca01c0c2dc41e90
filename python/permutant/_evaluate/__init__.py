"""The evaluator, which runs donor plans on a model and returns estimates."""
