"""Find known cells that look wrong.

Each witness weighs two accounts of a cell: that it is right, and that some slip produced it.
Surprise alone is no evidence, since a rare value in an unpredictable column is a surprise too.
"""
