"""Results, notes, errors, outcomes, alignment, splits and workers."""
