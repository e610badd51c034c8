"""Ask the retrievers for evidence."""
