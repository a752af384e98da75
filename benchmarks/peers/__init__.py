"""Other monitoring libraries on the same file, in an environment of their own."""
