"""Folds, scores and intervals. Nothing here knows a learner."""
