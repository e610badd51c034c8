"""The methods that propose values for a cell."""
