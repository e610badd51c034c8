"""Find known cells that look wrong.

Each detector compares the likelihood that a cell is right with the likelihood that some slip
produced it. Rarity alone is no evidence.
"""
