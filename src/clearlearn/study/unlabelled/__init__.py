"""Commands that need no target: ``cluster``, ``anomalies``, ``sample`` and ``describe``."""
