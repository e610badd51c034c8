"""Work out what each column holds and how it is spelt."""
