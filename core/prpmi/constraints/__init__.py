"""Exact rules that the known rows obey."""
