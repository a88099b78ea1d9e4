"""Naive Bayes. Read ``model`` first: it turns the counts of ``tally`` into probabilities."""
