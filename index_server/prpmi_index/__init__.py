"""A document index."""
