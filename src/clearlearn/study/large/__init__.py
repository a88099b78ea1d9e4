"""Tables that do not fit in memory: cutting them up, passing over them, and writing results.

Start with `scale`, which decides whether to stream. `streaming` is the main job on a stream: it
deals rows into folds (`dealing`) and keeps them for its passes (`spool`).
"""
