"""Readers of expression matrices and sample tables. Each returns a DataFrame."""
