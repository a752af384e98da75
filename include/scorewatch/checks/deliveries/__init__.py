"""The suites on each day's delivery: its rows, its decisions and its columns' relationships."""
