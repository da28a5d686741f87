"""Report sections for two classes."""
