"""Fixtures' building blocks: real servers, public data and a small lender."""
