"""Additive models: a curve or a table per column, and a few two-column tables.

Read ``fitting`` first, then ``boosting``, which is the algorithm, and ``steps``, its compiled inner
loop. ``terms`` and ``model`` are the fitted model.
"""
