"""Each command's work on a table.

``fitting`` is the main job, and ``checks`` is what keeps its scores honest. ``large`` runs commands
on tables that do not fit in memory.
"""
