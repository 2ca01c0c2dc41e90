"""The `scoring` argument, the default metrics, and the table of metrics that run in Rust."""
