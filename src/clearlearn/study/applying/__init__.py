"""A fitted model on new rows: ``predict``, ``evaluate`` and ``explain``."""
