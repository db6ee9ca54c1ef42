"""One number, date or category, to and from text."""
