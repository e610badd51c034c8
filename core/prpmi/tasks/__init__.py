"""What else is built on the pipeline: evaluate, check, apply and complete."""
