"""The ``separate`` command, from sound files to sound files."""
