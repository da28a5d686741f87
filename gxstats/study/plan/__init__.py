"""The validation plan and its file."""
