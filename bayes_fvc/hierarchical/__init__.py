"""The models declared in PyMC, one a file, and the two families they belong to."""
