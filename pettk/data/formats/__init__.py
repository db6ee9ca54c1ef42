"""Files to columns of raw cells: one module a format."""
