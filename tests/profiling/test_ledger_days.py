import resource

import numpy as np
import pyarrow as pa
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from scorewatch.common.errors import ScorewatchError
from scorewatch.ledger.duckdb_engine import open_duckdb_engine
from scorewatch.ledger.files import Ledger, LedgerWriter
from scorewatch.profiling.ledger_days import LedgerDays

texts = st.lists(st.none() | st.text("ab", min_size=1, max_size=3), min_size=1, max_size=30)
numbers = st.lists(st.none() | st.integers(-3, 9), min_size=1, max_size=30)


@pytest.fixture
def ledger(lender):
    return Ledger(lender.model)


@pytest.fixture
def days(ledger):
    with open_duckdb_engine(ledger) as space:
        yield LedgerDays(lambda: space)


def write(ledger, ids, **columns):
    kind = pa.string() if any(isinstance(each, str) for each in ids) else pa.int64()
    table = pa.table({"id": pa.array(ids, kind), "score": [0.5] * len(ids)} | columns)
    return ledger.write("2026-03-01", table[:3]) | ledger.write("2026-03-01", table[3:])


@settings(suppress_health_check=[HealthCheck.function_scoped_fixture], max_examples=15)
@given(ids=texts | numbers)
def test_repeats_are_counted_across_files_and_order_means_nothing(ledger, days, ids):
    known = [each for each in ids if each is not None]
    assert days.repeated_ids(write(ledger, ids)) == len(known) - len(set(known))
    assert days.have_same_rows(write(ledger, ids), write(ledger, ids[::-1]))


def test_an_id_repeats_whatever_its_type_but_not_with_other_zeros(ledger, days):
    assert days.repeated_ids(write(ledger, [7, 8]) | write(ledger, ["7", "A"])) == 1
    padded = write(ledger, [7, 8], zeros=pa.array([2, 0], pa.uint8()))
    assert days.repeated_ids(write(ledger, [7, 8]) | padded) == 1


def test_any_change_to_a_row_shows(ledger, days):
    def day(ids=("a1", "a2"), score=(0.1, 0.2), booked=(True, False)):
        return write(ledger, ids, score=score, booked=booked)

    assert days.have_same_scores(day(), day(score=(0.2, 0.1))) is False
    assert days.have_same_scores(day(), day(ids=("a1", "a3"))) is False
    assert days.have_same_scores(day(), day(booked=(False, True))) is True
    assert days.have_same_rows(day(), day(booked=(False, True))) is False
    ledger.remove(lost := day())
    assert days.have_same_rows(day(), lost) is None


def test_rows_written_in_several_files_are_all_kept_or_all_removed(ledger, monkeypatch):
    monkeypatch.setattr("scorewatch.ledger.files.FILE_BYTES", 20)
    parts = [[1, 2], [3, 4], [5, None], ["A", "B"], [6]]

    def write_all(failure=None):
        with LedgerWriter(ledger) as writer:
            for ids in parts:
                writer.add("2026-03-01", pa.table({"id": ids}))
            if failure:
                raise failure
        return writer.files["2026-03-01"]

    files = write_all()
    assert len(files) == 3
    assert ledger.read(files)["id"].to_pylist() == [*"12345", None, *"AB6"]
    with pytest.raises(EOFError):
        write_all(EOFError)
    assert ledger.listing() == files


def test_no_file_is_left_when_the_last_one_finds_no_room(ledger, monkeypatch):
    monkeypatch.setattr("scorewatch.ledger.files.FILE_BYTES", 20_000)
    sizes = resource.getrlimit(resource.RLIMIT_FSIZE)
    try:
        with pytest.raises(ScorewatchError, match="the ledger"), LedgerWriter(ledger) as writer:
            writer.add("2026-03-01", pa.table({"id": np.arange(3_000)}))
            writer.add("2026-03-01", pa.table({"id": np.arange(1_000)}))
            assert len(ledger.listing()) == 1
            resource.setrlimit(resource.RLIMIT_FSIZE, (1_000, sizes[1]))
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, sizes)
    assert not ledger.listing()


def test_a_few_rows_of_another_day_do_not_keep_every_batch_in_memory(ledger, monkeypatch):
    monkeypatch.setattr("scorewatch.ledger.files.FILE_BYTES", 50_000)
    monkeypatch.setattr("scorewatch.ledger.files.BUFFER_BYTES", 200_000)
    before, most = pa.total_allocated_bytes(), 0
    with LedgerWriter(ledger) as writer:
        for _ in range(30):
            batch = pa.table({"id": pa.repeat(7, 10_000)})
            writer.add("2026-03-01", batch[:2])
            writer.add("2026-03-02", batch[2:])
            most = max(most, pa.total_allocated_bytes() - before)
    assert most < 400_000
    assert len(ledger.read(writer.files["2026-03-01"])) == 60
