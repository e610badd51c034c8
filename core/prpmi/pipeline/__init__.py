"""Run the stages in order: fit once, then fill chunk by chunk."""
