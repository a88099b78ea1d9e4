"""Groups without labels: k-means, and Gaussian mixtures fitted by EM.

For k-means, read ``lloyd`` first. Its two steps are in ``assignment``, compiled in ``distances``.
``space`` and ``scaling`` turn a table's rows into a ``cloud`` of points, ``starts``
picks the first centres, and ``choosing`` picks k. ``sparse`` stands in for ``distances`` on a
sparse matrix. ``kmeans_fitting`` puts them together.

For mixtures, read ``em`` first. ``mixture`` is the density, ``gaussians`` its numeric part, and
``gaps`` that of a row with missing cells.
"""
