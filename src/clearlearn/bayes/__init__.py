"""Naive Bayes: ``tally`` counts, ``model`` turns counts into probabilities, ``tuning`` tunes."""
