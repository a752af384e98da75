"""A probability for each of several classes, of which an account turns out to be in one."""
