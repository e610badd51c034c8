"""Tag the words of a text with the columns whose values they are."""
