"""Independent component analysis: signals that were added together, taken apart again."""
