"""The packaged reference cases, with one module of computations for each topic."""
