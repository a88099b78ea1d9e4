"""Linear and logistic regression.

``terms`` says what gets a coefficient and ``design`` turns rows into blocks of terms;
``least_squares`` and ``logistic`` fit them; ``model`` is the result, as plain data.
"""
