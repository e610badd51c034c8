"""Save a fitted model as JSON and plain arrays, and load it without running any of it."""
