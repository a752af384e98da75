"""Stored results as cards, for the pages, the pack and the email to choose from."""
