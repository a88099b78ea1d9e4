"""Tables that do not fit in memory: cutting them up, passing over them, and writing results."""
