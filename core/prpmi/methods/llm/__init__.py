"""Ask a generative language model, in this process or on a server."""
