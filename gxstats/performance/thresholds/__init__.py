"""Choosing a cut-off, and evaluating one that was chosen on the data."""
