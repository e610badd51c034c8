"""The prompt-tuned language model."""
