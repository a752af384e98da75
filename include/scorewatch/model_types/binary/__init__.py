"""Models that say how likely an account is to go bad."""
