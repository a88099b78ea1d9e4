"""Probability and information."""

from clearlearn.probability.information import conditional_entropy, entropy, information_gain

__all__ = ["conditional_entropy", "entropy", "information_gain"]
