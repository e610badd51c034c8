"""Predict from the rows nearest in time, or from the rest of a row's group."""
