"""The stability suite, what it allows for, and why a column has shifted."""
