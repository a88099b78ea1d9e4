"""Decision trees.

Read ``growing`` first: it is the greedy algorithm, and ``splitting`` is its compiled inner loop.
``pruning`` cuts a grown tree back, and ``structure`` is the fitted tree, as flat arrays.
``optimal`` searches all trees of a depth, and ``binned`` grows one from a stream of rows.
"""
