"""Draft a model file from a development sample."""
