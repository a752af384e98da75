"""Delta and Iceberg tables, as the data files of their current version."""
