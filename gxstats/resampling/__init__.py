"""The fold loop, its schemes, comparison and permutation."""
