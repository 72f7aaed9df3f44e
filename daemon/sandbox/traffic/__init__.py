"""Routing, sending, measuring and interrupting requests."""
