"""The scikit-learn estimator, the method registry, tuning and locking."""
