"""Decide which gaps to fill, and which known cells resemble them."""
