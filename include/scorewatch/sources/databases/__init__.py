"""Queries on databases and warehouses, as tables."""
