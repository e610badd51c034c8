"""Public helpers for the core, plugins and the index. They import nothing else of ours."""
