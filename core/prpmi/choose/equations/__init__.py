"""Exact rules between number columns: find them in the known rows, and make the fills obey."""
