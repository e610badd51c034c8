"""Excel workbooks, patched inside their archive so that everything else in them survives."""
