"""Accuracy, agreement and ROC curves with three or more classes."""
