"""Paired and unpaired comparison of two tests."""
