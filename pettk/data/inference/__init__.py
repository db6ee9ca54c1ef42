"""What a column is: its kind, its domain, and whether it names someone."""
