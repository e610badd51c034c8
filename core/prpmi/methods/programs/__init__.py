"""Programs from examples: small formulas that build a cell from the rest of its row."""
