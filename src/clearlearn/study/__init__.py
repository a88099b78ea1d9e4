"""Each command's work on a table.

For the main job, start with ``job``. ``preparation`` runs the ``checks``, the ``candidates`` meet
in a ``contest``, ``choice`` picks the winner, and ``diagnostics`` draws up the ``results``.
"""
