"""Copy a value from the row's own cells or from its evidence, without a language model."""
