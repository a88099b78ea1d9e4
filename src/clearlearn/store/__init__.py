"""Model files: safetensors with a JSON header. Loading one runs none of its content.

``files`` reads and writes them, and ``codec`` turns a model's record into their parts.
"""
