"""Additive models: a curve or a table per column, and a few two-column tables."""
