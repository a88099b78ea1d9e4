"""Minimising a loss with no penalty, or an L2 one.

The three methods are ``normal_equations`` (least squares), ``gradient_descent`` and ``newton``
(logistic regression). ``objective`` is what the last two minimise. Linear systems are solved by
``cholesky``, by ``qr`` where terms are nearly collinear, and by ``conjugate_gradients`` where they
are too many. ``shifted`` solves the same systems at many penalties.
"""
