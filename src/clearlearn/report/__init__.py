"""Results as text for people. Nothing here computes a result.

A page is a list of ``blocks``, which ``html`` renders. ``study`` is the terminal's text.
"""
