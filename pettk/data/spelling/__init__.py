"""Numbers, dates, categories and generalised cells, to and from text."""
