"""How each router is given a split, and how it proves that the split is in effect."""
