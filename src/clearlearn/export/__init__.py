"""Fitted models as SQL, ONNX, JSON and Graphviz. What cannot be exported exactly is refused."""
