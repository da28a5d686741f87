"""Validation with a time-to-event outcome."""
