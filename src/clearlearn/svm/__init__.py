"""Support vector machines and the perceptron.

``space`` turns rows into ``points``, and ``kernels`` compares them. ``dual`` states the problem
that SVC and SVR share; ``smo`` is the textbook solver, ``decomposition`` applies it to many rows,
and ``primal`` serves the linear kernel. ``perceptron`` is the perceptron's rule.
"""
