"""Standard errors, tests and intervals.

A fit gathers ``evidence``, and ``inference`` turns that into the table in ``summary``.
"""
