"""The design matrix Z: a row per training row, and a column per term.

Solvers see it only as ``blocks``, so read that first. ``dense`` makes blocks from a table;
``sparse``, ``text`` and ``row_space`` vary it, and ``choice`` picks one.
"""
