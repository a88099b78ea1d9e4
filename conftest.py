"""Pictures are drawn off screen, in the tests and in the examples of the docs."""

import os

os.environ.setdefault("MPLBACKEND", "agg")
