"""Gaps that are meant, also called structural missingness."""
