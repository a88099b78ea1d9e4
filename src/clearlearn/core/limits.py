"""The stated limits. Input past one is refused before any long work starts."""

MAX_COLUMNS = 100_000
MAX_LEVELS = 1_000_000
MAX_CLASSES = 4_096
MAX_DENSIFIED_CELLS = 2**29  # of a sparse matrix, for a learner that works on dense rows
MAX_EXPLAINED_PARTS = 2**26  # of a sparse matrix: rows × columns × scores
MAX_CELL_BYTES = 1_000_000
MAX_UNPACKED_BYTES = 8 * 2**30
# Past each size, how many times its packed size a file may be. Tables of zeros pack very well.
MAX_UNPACKED_RATIOS = {256 * 2**20: 200, 32 * 2**20: 700}
