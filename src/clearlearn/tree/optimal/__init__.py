"""Provably best trees.

``search`` is the branch and bound, and ``depth_two`` its compiled last two levels. ``problem`` and
``orderings`` say what is searched; ``improving`` works from the greedy tree against the clock.
"""
