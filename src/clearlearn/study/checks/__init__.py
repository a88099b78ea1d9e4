"""The choices that keep a score honest, in the order in which they are made.

``task`` says what is predicted. ``roles`` judges each column, by its ``names`` and as ``entities``,
and ``selection`` applies the user's options. ``leaks`` finds columns that give the target away, by
``restating`` it or in ``formulas``. ``plan`` deals the folds, minding ``copies`` and ``times``.
"""
