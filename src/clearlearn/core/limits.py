"""The stated limits. Input past one is refused before any long work starts."""

MAX_COLUMNS = 100_000
MAX_LEVELS = 1_000_000
MAX_CLASSES = 4_096
MAX_CELL_BYTES = 1_000_000
MAX_UNPACKED_BYTES = 8 * 2**30
