"""Predict from similar rows, by kernel ridge regression."""
