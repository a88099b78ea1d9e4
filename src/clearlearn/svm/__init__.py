"""Support vector machines and the perceptron.

Read ``dual`` first, which states the problem that SVC and SVR share, and then ``smo``, the textbook
solver. ``decomposition`` applies it to many rows, ``primal`` serves the linear kernel, and
``tournament`` pairs the classes. ``space`` turns rows into ``points``, which ``kernels`` compares.
``perceptron`` is the perceptron's rule.
"""
