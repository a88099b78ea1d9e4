"""Strange rows, and the cells that make them so.

Read ``usual`` first, which scores a row, and then ``fitting``. ``margins``, ``landmarks`` and
``rules`` are parts of the score, and ``blame`` shares it among a row's cells. ``sparse`` is the fit
for wide rows that are mostly zeros. ``tally`` sorts each column once, for ``tails`` and
``entries`` to judge.
"""
