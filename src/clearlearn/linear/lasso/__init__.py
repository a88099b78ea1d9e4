"""The L1 and elastic-net penalties.

Read ``coordinate_descent`` first: it solves the lasso for a quadratic loss. ``squares`` finishes
that exactly, with an ``active_set``; ``proximal_newton`` repeats it, in ``steps``, for any other
loss. ``path`` is the way in.
"""
