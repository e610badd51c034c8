"""The scikit-learn transformers and their results."""
