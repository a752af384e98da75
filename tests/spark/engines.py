"""Run a model on each engine, in a home of its own, and hold their exports against each other."""

import os
from unittest import mock

import pandas as pd

from scorewatch.queries.tables import tables_for


def exports(lender, engine, nights):
    """`nights` runs the lender, and leaves its files as it found them or writes them anew."""
    with mock.patch.dict(os.environ, SCOREWATCH_HOME=str(lender.folder / engine)):
        nights(lender.describe(engine=engine))
        return {table: lender.export(table) for table in tables_for(lender.model)}


def assert_equal(found, expected):
    for table, rows in expected.items():
        # A query is delivered from elsewhere, and sums of money may differ in their last bit.
        ours, theirs = (
            each.drop(columns="place", errors="ignore") for each in (found[table], rows)
        )
        pd.testing.assert_frame_equal(ours, theirs, rtol=1e-9, atol=1e-12, obj=table)


def assert_engines_agree(lender, nights):
    expected = exports(lender, "local", nights)
    assert_equal(exports(lender, "spark", nights), expected)
    return expected
