"""Decision rules and their solvers."""
