"""Independent component analysis: signals that were added together, taken apart again.

Read ``fixed_point`` first. ``fitting`` runs it on the signals that ``whitening`` makes.
"""
