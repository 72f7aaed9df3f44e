"""Passes over Rollouts and objects, and the queue and pools that drive them."""
