"""The schema of the model file, and its loader."""
