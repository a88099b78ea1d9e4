"""Trees on rows that are never all in memory. ``fitting`` tells the whole method."""
