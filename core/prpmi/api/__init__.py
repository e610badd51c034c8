"""The Python interface: scikit-learn transformers, and `evaluate`, `check` and `apply`."""
