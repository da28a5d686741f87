"""Report sections for time to event."""
