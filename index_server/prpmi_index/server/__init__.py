"""The HTTP server of an index."""
