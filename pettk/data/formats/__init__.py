"""Opening a source, choosing its format among the plugins, and taking what that reads as columns of raw cells."""
