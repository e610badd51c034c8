"""Show a run to a reviewer, and take their decisions back."""
