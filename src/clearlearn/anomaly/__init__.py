"""Strange rows, and the cells that make them so."""
