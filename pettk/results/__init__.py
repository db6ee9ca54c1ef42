"""What a run found, as records, and the recommendation that follows from them."""
