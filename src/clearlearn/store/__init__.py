"""Model files: safetensors with a JSON header. Loading one runs none of its content."""
