"""How far a classifier can be trusted, from its features and its held-out answers. NumPy alone."""
