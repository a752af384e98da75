"""The formulas are calculated by IronCalc, a spreadsheet engine, and held against the exports."""

import ironcalc
import numpy as np
import openpyxl
import pandas as pd
import pytest
from sklearn.metrics import roc_auc_score

from scorewatch.pipeline.pack import write_pack
from scorewatch.queries.reader import histories
from scorewatch.queries.tables import export
from scorewatch.schemas.alert import Acknowledgement
from scorewatch.store.alerts import acknowledge_incidents
from tests.reports.world import COLUMN, LEVELS, NOTE
from tests.support.lender import OUTCOMES, applicants


@pytest.fixture
def file(world, tmp_path):
    (history,) = histories("loans")
    acknowledge_incidents(
        [history.version], [history.alerts()[0].id], Acknowledgement(by="=1+1", note=NOTE)
    )
    write_pack(world("loans"), tmp_path / "pack.xlsx")
    return tmp_path / "pack.xlsx"


def calculated(file, edit=lambda book: None):
    """Saving through openpyxl drops the values that were stored with the formulas."""
    book, bare, done = openpyxl.load_workbook(file), file.with_stem("bare"), file.with_stem("done")
    edit(book)
    done.unlink(missing_ok=True)
    book.save(bare)
    engine = ironcalc.load_from_xlsx(str(bare), "en", "UTC", "en")
    engine.evaluate()
    engine.save_to_xlsx(str(done))
    return pd.read_excel(done, None, engine="openpyxl")


def test_the_formulas_give_the_exported_figures(file):
    sheets = calculated(file)
    exported = export("loans", "measurements").to_pandas()
    values = exported.set_index(["period", "segment", "subject", "metric"]).value.to_dict()
    psi = sheets["PSI"]
    assert len(psi) == 9 and sheets["Bins"]["Rests on the fill"].notna().any()
    expected = [values[(*key, "psi")] for key in psi[["Period", "Segment", "Column"]].to_numpy()]
    assert psi["Recomputed PSI"].tolist() == pytest.approx(expected, abs=1e-12)
    assert (psi.Difference == 0).all()
    confusion = sheets["Confusion"]
    assert len(confusion) >= 6
    for name in ("accuracy", "recall", "specificity", "precision", "f1"):
        expected = [
            values[(*key, "pd", name)] for key in confusion[["Cohort", "Segment"]].to_numpy()
        ]
        assert confusion[f"Recomputed {name}"].tolist() == pytest.approx(expected, abs=1e-12)
    assert (sheets["Reconciliation"].Unexplained == 0).all()
    stored = pd.read_excel(file, None, engine="openpyxl")
    for name in ("PSI", "Bins", "Reconciliation", "Confusion", "Score bands", "Recomputed"):
        pd.testing.assert_frame_equal(stored[name], sheets[name], check_dtype=False)


def test_counts_by_score_give_ks_and_revenue_and_say_how_coarse_their_auc_is(file):
    recomputed = calculated(file)["Recomputed"]
    assert set(recomputed.Figure) == {"AUC", "Gini", "KS", "Net revenue", "Book revenue"}
    is_coarse = recomputed.Figure.isin(["AUC", "Gini"])
    exact, coarse = recomputed[~is_coarse], recomputed[is_coarse]
    assert exact.Recomputed.tolist() == pytest.approx(exact.Reported.tolist(), rel=1e-9)
    assert set(exact["The table is"]) == {"Exact."}
    most = coarse["The table is"].str.extract(r"^Coarser: .* by (\S+) at most")[0].astype(float)
    assert (coarse.Difference.abs() <= most).all() and 0 < coarse.Difference.abs().max() < 0.002


def test_points_are_recomputed_exactly_unless_the_cut_off_changed(lender, tmp_path):
    def in_points(seed):
        rows = applicants(3000, seed)
        return rows.assign(points=(600 - 20 * np.log2(rows.pd / (1 - rows.pd))).round())

    score = {"column": "points", "kind": "points", "higher": "safer", "cutoff": 640}
    cells = {"tn": 80, "fn": -700, "fp": -5, "tp": 2}
    lender.describe(score=score, outcomes=OUTCOMES, revenue=cells, scores={"cadence": "irregular"})
    lender.develop(in_points(0))
    for seed, day in enumerate(["2025-01-15", "2025-02-10", "2025-02-20"], start=1):
        lender.deliver(day, in_points(seed))
    lender.run("2025-02-10", first="2025-01-15")
    lender.describe(score={"cutoff": 660})
    lender.command("run", "--date", "2025-04-30")
    write_pack(lender.model, file := tmp_path / "pack.xlsx")

    recomputed = calculated(file)["Recomputed"].set_index(["Cohort", "Figure"])
    inexact = recomputed[recomputed["The table is"] != "Exact."]
    assert inexact.index.tolist() == [("2025-02", "Net revenue")]
    assert "cut-off changed" in inexact["The table is"].item() and inexact.Difference.item() != 0
    assert len(recomputed) == 15 and (recomputed.drop(inexact.index).Difference == 0).all()
    january = in_points(1)
    assert recomputed.Recomputed["2025-01", "AUC"] == pytest.approx(
        roc_auc_score(january.bad, -january.points), abs=1e-12
    )

    def add_bads_at_the_safest_score(book):
        book["By score"]["F2"] = 50

    assert calculated(file, add_bads_at_the_safest_score)["Recomputed"].Difference[:5].all()


def test_a_changed_count_shows_as_a_difference(file):
    def empty_the_first_bin(book):
        book["Bins"]["G2"] = 0

    differences = calculated(file, empty_the_first_bin)["PSI"].Difference
    assert differences[0] > 0.5 and (differences[1:] == 0).all()


def test_names_levels_and_notes_stay_text(file):
    cells = [cell for sheet in openpyxl.load_workbook(file) for row in sheet for cell in row]
    texts = {cell.value.strip() for cell in cells if cell.data_type == "s"}
    assert {COLUMN, *LEVELS[:3]} <= texts and any(NOTE in text for text in texts)
    assert histories("loans")[0].snapshot.sha256 in texts
    assert not any("1+1" in cell.value for cell in cells if cell.data_type == "f")


def test_a_level_shaped_like_the_librarys_own_markup_stays_text(lender, tmp_path):
    rows = lender.deliver("2025-01-01").assign(channel=LEVELS[3])
    lender.develop(rows)
    lender.run("2025-01-01")
    write_pack(lender.model, tmp_path / "pack.xlsx")
    assert (
        LEVELS[3]
        in pd.read_excel(tmp_path / "pack.xlsx", "Bins", engine="openpyxl").Bin.str.strip().tolist()
    )
