"""Sources of proof that a split is in effect."""
