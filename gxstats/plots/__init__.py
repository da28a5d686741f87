"""Plotting functions that take arrays and return matplotlib axes."""
