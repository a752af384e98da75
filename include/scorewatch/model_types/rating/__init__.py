"""Ratings: a binary model with grades, and the accounts' migration between them."""
