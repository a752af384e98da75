"""Statistics as pure functions of counts and accounts. No metric depends on row order."""
