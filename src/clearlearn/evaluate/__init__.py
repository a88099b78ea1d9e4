"""Folds, scores and intervals. Nothing here knows a learner.

Start with ``validation``, which deals ``folds``, gathers their ``outcomes``, scores them by one of
the ``metrics`` and puts one of the ``intervals`` around that.
"""
