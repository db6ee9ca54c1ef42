"""Rules that every row obeys: finding them, declaring them, and keeping them in a synthetic table."""
