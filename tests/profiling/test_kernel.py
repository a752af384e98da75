"""Bins and counts, against NumPy and pandas."""

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import given
from hypothesis import strategies as st

from scorewatch.config.columns import Binning
from scorewatch.ledger.files import Ledger
from scorewatch.profiling.binning import build_numeric_bins, level_bins
from scorewatch.profiling.counter import DeliveryCounter, DeliveryCounts
from scorewatch.profiling.deliveries import find_deliveries
from scorewatch.profiling.development import read_development
from scorewatch.profiling.kernel import SINGLE_GROUP, Grouping, Kernel
from scorewatch.schemas.snapshot import Layout
from scorewatch.sources.batch import Batch
from tests.support.lender import applicants

seeds = st.integers(0, 10_000)


def counted(bins, values, grouping=SINGLE_GROUP):
    kernel = Kernel(Layout(columns=[bins], segment_columns=[]))
    counts = kernel.count(Batch(len(values), numbers={"x": values}), [grouping])[0]
    return counts[:, : len(bins.labels)].sum(axis=0).tolist()


@given(seeds, st.integers(2, 20))
def test_cuts_are_numpys_quantiles(seed, bins):
    values = np.random.default_rng(seed).lognormal(size=200 + seed % 50)
    edges = build_numeric_bins("x", values, Binning(bins=bins)).edges
    assert edges == pytest.approx(np.quantile(values, np.arange(1, bins) / bins), rel=2e-7)


@given(seeds, st.integers(2, 12))
def test_a_value_has_its_own_bin_exactly_when_it_holds_a_bins_share(seed, bins):
    random = np.random.default_rng(seed)
    values = random.choice(30, 60 + seed % 40, p=random.dirichlet(np.full(30, 0.3)))
    distinct, rows = np.unique(values, return_counts=True)
    points = distinct if len(distinct) <= bins else distinct[rows * bins >= len(values)]
    labels = build_numeric_bins("x", values, Binning(bins=bins)).labels
    assert [int(label) for label in labels if label.isdigit()] == points.tolist()


@given(seeds)
def test_whole_weights_give_the_bins_of_repeated_rows(seed):
    random = np.random.default_rng(seed)
    values, weights = random.poisson(20, 80).astype(float), random.integers(1, 9, 80)
    repeated = build_numeric_bins("x", values.repeat(weights), Binning())
    assert build_numeric_bins("x", values, Binning(), weights.astype(float)) == repeated


@given(
    seeds,
    st.sampled_from(["f8", "f4", "i8", "i2", "i1", "u1"]),
    st.sampled_from([50, 3000, 8157, 140_000]),
    st.booleans(),
)
def test_every_path_and_type_counts_as_searchsorted_does(seed, dtype, size, is_grouped):
    random = np.random.default_rng(seed)
    development = np.append(random.normal(0, 150, 300).round(1), [0.0] * 90)
    bins = build_numeric_bins("x", development, Binning(special=(-1, 99)))
    values = np.append(random.integers(-120, 120, size), [0, -1, 99]).astype(dtype)
    if dtype[0] == "f":
        values = np.append(values, np.array([np.nan, np.inf, -np.inf, -0.0, 1e-30], dtype))
    wide, first_special = values.astype(float), len(bins.edges) + 1
    places = np.searchsorted(bins.edges, wide)
    places = np.select(
        [wide == -1, wide == 99, np.isnan(wide)], first_special + np.arange(3), places
    )
    grouping = Grouping(random.integers(0, 3, len(values)), 3) if is_grouped else SINGLE_GROUP
    assert (
        counted(bins, values, grouping) == np.bincount(places, minlength=len(bins.labels)).tolist()
    )


@given(seeds)
def test_float32_and_float64_copies_agree(seed):
    values = np.random.default_rng(seed).poisson(4, 1500) / 10
    results = {
        tuple(counted(build_numeric_bins("x", values.astype(then), Binning()), values.astype(now)))
        for then in ("f4", "f8")
        for now in ("f4", "f8")
    }
    assert len(results) == 1


def test_the_fifty_commonest_levels_are_kept_with_ties_by_name():
    names = [f"n{number:02}" for number in range(60)]
    levels = pa.array([*names[::-1] * 5, "n59"]).dictionary_encode()
    bins = level_bins("x", [Batch(len(levels), levels={"x": levels})])
    assert bins.levels == ["n59", *names[:49]]
    assert not bins.complete


@pytest.mark.parametrize("seed", range(3))
def test_parts_add_up_to_the_whole_in_any_order(lender, seed):
    random = np.random.default_rng(seed)

    def population(n, seed):
        more = {
            "region": random.choice(list("abcdefghijklmnop"), n),
            "new": random.integers(0, 2, n),
        }
        return applicants(n, seed).assign(**more)

    lender.describe(segments=["region", "channel", "new"], scores={"path": "*.pq", "date": "on"})
    lender.develop(population(3000, 0))
    days = pd.date_range("2026-03-01", periods=3).date.tolist()
    rows = population(40_000, 1).assign(on=random.choice(days, 40_000))
    rows.loc[rows.index % 97 == 0, "channel"] = "app" + (rows.index[::97] % 15).astype(str)
    model = lender.model
    snapshot = read_development(model)[0]

    def tally(frame, group_rows, shares):
        pq.write_table(pa.table(frame), lender.folder / "all.pq", row_group_size=group_rows)
        counter, whole = DeliveryCounter(model, snapshot, {}), DeliveryCounts()
        for share in range(shares):
            whole += counter.tally(find_deliveries(model.scores, days)[0], (share, shares))
        return {
            day: (
                it.rows,
                it.counts.tolist(),
                it.flaws,
                Ledger(model).read(it.ledger).sort_by("id"),
            )
            for day, it in whole.days.items()
        }

    whole = tally(rows, 10**6, 1)
    assert whole == tally(rows.sample(frac=1, random_state=seed), 700 + seed, 5)
    assert whole == tally(rows.sort_values("on"), 5000, 8)
    counts = dict(zip(snapshot.segments, whole[days[1]][1], strict=True))
    day = rows[rows.on == days[1]]
    for name, part in (
        ("all", day),
        ("region=c", day[day.region == "c"]),
        ("new=1", day[day.new == 1]),
    ):
        places = np.searchsorted(snapshot.columns[1].edges, part.income)
        assert counts[name][snapshot.spans[1]] == np.bincount(places, minlength=11).tolist()
