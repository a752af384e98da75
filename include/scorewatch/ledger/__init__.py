"""Account-level scores and outcomes in Parquet files, and the SQL that joins them."""
