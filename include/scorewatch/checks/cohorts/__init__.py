"""The suites on outcomes and cohorts, and the parts that every kind's rules are made of."""
