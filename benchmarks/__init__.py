"""Timings, on simulated data. `make bench` runs them all."""
