"""The schemas of a run's results. They contain aggregates only, never account-level data."""
