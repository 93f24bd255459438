"""A simulated room as a source, and the sounds and paths that it is made of."""
