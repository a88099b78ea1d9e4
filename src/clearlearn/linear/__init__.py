"""Linear and logistic regression.

Read first, in ``solvers``: ``normal_equations``, ``gradient_descent`` and ``newton``.

A fit runs through ``fitting``:

1. ``census`` passes over the rows to find the ``terms``, the things that get a coefficient.
2. ``design`` turns the rows into blocks of those terms.
3. ``tuning`` chooses the penalty, if asked, along ``paths`` of solutions.
4. ``solvers`` find the minimum or, under an L1 penalty, ``lasso`` does.
5. ``model`` is the result, as plain data, and ``statistics`` gives its errors and p-values.
"""
