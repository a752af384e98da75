"""Convert source rows to additive counts and a narrow ledger."""
