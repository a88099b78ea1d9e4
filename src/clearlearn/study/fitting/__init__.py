"""The main job: ``job`` runs it, from ``preparation`` through the ``contest`` to the ``choice``."""
