"""Studies of false alerts and detection delays, on simulated lenders and on real streams."""
