"""Results as text for people. Nothing here computes a result."""
