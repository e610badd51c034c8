"""Models trained on rows with cells hidden on purpose."""
