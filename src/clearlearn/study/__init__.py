"""The main job (``job``), and using its model on new tables (``predicting``, ``evaluating``)."""
