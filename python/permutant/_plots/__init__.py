"""Figures. matplotlib is imported only once one is drawn."""
