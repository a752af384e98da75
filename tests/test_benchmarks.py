"""The benchmarks' tables reach their page. `make lint` checks their calls."""

import pytest

from benchmarks import group
from benchmarks.page import PAGE, TARGETS, Row, duration, judged, size, target_row, times, with_rows

WORK = "A small night through the DAG, against `run`"


def lines_of(page, table):
    return page.split(f"<!-- {table} -->")[1].split(f"<!-- /{table} -->")[0].strip().splitlines()


def test_a_rerun_replaces_its_own_table_and_its_own_target_and_nothing_else():
    def rows(seconds, *shapes):
        target = target_row(WORK, duration(seconds), "2 s", judged(seconds / 2, 1.5, times), "")
        return [target, *(Row("shapes", {"Shape": it, "Time": duration(seconds)}) for it in shapes)]

    first = with_rows(PAGE.read_text(), rows(2.5, "wide", "sparse"))
    second = with_rows(first, rows(4, "narrow"))

    assert lines_of(second, "shapes") == ["| Shape | Time |", "|---|---|", "| narrow | 4.00 s |"]
    before, after = lines_of(first, TARGETS), lines_of(second, TARGETS)
    assert [new for old, new in zip(before, after, strict=True) if old != new] == [
        f"| {WORK} | 4.00 s | 2 s | 2.00x | ≤ 1.5x, **missed** by 34% |  |"
    ]
    assert with_rows(second, rows(2.5, "wide", "sparse")) == first


def test_rows_that_begin_alike_are_all_kept():
    rows = [Row("join", {"Side": "pandas", "Ids": ids}) for ids in ("Integer", "Text")]
    written = lines_of(with_rows(PAGE.read_text(), rows), "join")
    assert written[2:] == ["| pandas | Integer |", "| pandas | Text |"]


@pytest.mark.parametrize(
    ("measured", "target", "shown", "at_least", "said"),
    [
        (1.5, 1.5, times, False, "≤ 1.5x, met"),
        (1.501, 1.5, times, False, "≤ 1.5x, **missed** by 1%"),
        (21, 20, times, True, "≥ 20x, met"),
        (2.5, 5, times, True, "≥ 5x, **missed** by 50%"),
        (55e6, 100e6, size, False, "≤ 100 MB, met"),
    ],
)
def test_a_missed_target_says_so(measured, target, shown, at_least, said):
    assert judged(measured, target, shown, at_least=at_least)["Target"] == said


def test_rows_from_before_a_failure_are_kept(tmp_path, monkeypatch):
    def failing():
        yield Row("sources", {"Source": "CSV"})
        raise ConnectionError

    (page := tmp_path / "speed.md").write_text(PAGE.read_text())
    monkeypatch.setattr(group, "PAGE", page)
    with pytest.raises(ConnectionError):
        group.publish(failing())
    assert lines_of(page.read_text(), "sources")[2:] == ["| CSV |"]
