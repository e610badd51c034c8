"""Combine the methods' predictions into one value with a calibrated confidence."""
