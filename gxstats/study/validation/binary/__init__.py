"""The parts of a validation that are particular to an outcome with two classes."""
