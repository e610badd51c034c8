"""What the model server and the index server have in common."""
