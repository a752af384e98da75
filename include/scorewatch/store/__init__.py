"""The database of aggregates, alerts and outgoing messages."""
