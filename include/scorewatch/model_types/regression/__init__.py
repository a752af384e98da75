"""A score that estimates a number: a loss given default, an exposure, a limit."""
