"""What every learner stands on: the schema, the input gate, row blocks and kernels."""
