"""Report sections for every kind of outcome."""
