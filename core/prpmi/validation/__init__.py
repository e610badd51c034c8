"""Folds, masking and cross-fitting."""
