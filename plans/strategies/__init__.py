"""Strategies: which target a release has now, and when it moves on to the next."""
