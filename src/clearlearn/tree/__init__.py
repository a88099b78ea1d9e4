"""Decision trees.

``growing`` is the greedy algorithm and ``splitting`` its compiled inner loop; ``pruning`` cuts a
grown tree back; ``structure`` is the fitted tree, as flat arrays.
"""
