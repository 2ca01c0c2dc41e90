"""Tables, pages and figures, from plain values."""
