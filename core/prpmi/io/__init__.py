"""Read tables as cell text, and patch fills into the original. Plugins may use all of it."""
