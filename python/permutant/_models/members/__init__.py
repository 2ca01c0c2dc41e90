"""A model as a small graph: steps, then members, then a head that joins their outputs."""
