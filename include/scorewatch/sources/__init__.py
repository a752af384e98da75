"""Files and databases in, typed batches out."""
