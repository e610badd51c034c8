"""Read and write the values in cells. Plugins may use all of it."""
