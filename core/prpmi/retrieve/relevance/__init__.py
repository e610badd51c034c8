"""Score passages from 1 to 5, and keep those that are likely to tell a row's value."""
