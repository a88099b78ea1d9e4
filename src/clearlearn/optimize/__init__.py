"""Losses, and the solvers that minimise them."""
