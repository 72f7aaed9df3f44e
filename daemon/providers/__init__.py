"""Metric providers: each takes one measurement of one metric."""
