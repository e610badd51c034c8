"""Kernel ridge regression on character n-grams, words, numbers and sentence embeddings."""
