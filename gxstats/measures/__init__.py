"""Performance measures: the registry, their values and intervals, and the task of each outcome."""
