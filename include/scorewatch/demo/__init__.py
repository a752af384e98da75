"""A simulated bank, monitored through the real DAG."""
