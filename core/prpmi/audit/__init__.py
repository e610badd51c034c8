"""Put the pipeline, and the table itself, to the test: `evaluate`, `check` and `apply`."""
