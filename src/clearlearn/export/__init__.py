"""Fitted models as SQL, ONNX, JSON and Graphviz. What cannot be exported exactly is refused.

``formats`` says what each format holds. Then read ``sql``, ``onnx`` or ``trees``.
"""
