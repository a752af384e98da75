import numpy as np
import pandas as pd
import pytest

from scorewatch.config.load import load_model
from tests.support.lender import applicants, exported, scorewatch


def create_bank_export(n, seed):
    rows = applicants(n, seed)
    return pd.DataFrame(
        {
            "Customer Name": "Customer " + rows.id.astype(str),
            "AccountNo": rows.id,
            "Risk Score": (500 - 30 * np.log(rows.pd / (1 - rows.pd))).round(),
            "months: since arrears": np.where(rows.index % 3, rows.amount // 500, -1),
            "channel": rows.channel,
            "Loan Status": rows.bad.map({0: "No default", 1: "Default"}),
        }
    )


def test_init_run_and_report_produce_a_pack(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "daily").mkdir()
    create_bank_export(5000, 0).to_csv("cards_dev.csv", index=False, sep=";")
    days = {
        day: create_bank_export(200, day.day_of_year)
        for day in pd.bdate_range("2026-01-01", "2026-03-03")
    }
    for day, rows in days.items():
        rows.drop(columns="Loan Status").to_csv(f"daily/scored_{day:%Y%m%d}.csv", index=False)
    pd.concat(days.values())[["AccountNo", "Loan Status"]].to_excel("finance.xlsx", index=False)
    drafted = scorewatch(
        "init",
        "cards_dev.csv",
        "--scores",
        "daily",
        "--outcomes",
        "finance.xlsx",
        "--window",
        "1 month",
    )
    assert "--date 2026-03-03" in drafted.err
    (file := tmp_path / "daily" / "model.yaml").write_text(drafted.out)
    model = load_model(file)
    assert (model.name, model.id, model.score.column, model.score.higher) == (
        "cards",
        "AccountNo",
        "Risk Score",
        "safer",
    )
    assert {name: it.special for name, it in model.features.items()} == {
        "months: since arrears": (-1,),
        "channel": (),
    }
    assert (model.outcomes.bad, model.outcomes.good) == (("Default",), ("No default",))
    assert model.scores.cadence == "weekdays"
    assert "# GUESS" in drafted.out
    assert "Customer 1" not in drafted.out
    assert scorewatch("run", file, "--date", "2026-03-03").status == 0
    assert (
        exported(file, "measurements").query("period == '2026-01' and metric == 'auc'").value.item()
        > 0.7
    )
    assert scorewatch("report", file, "-o", "pack.html").status == 0
    assert "cards" in (tmp_path / "pack.html").read_text()


def test_sample_alone_gives_a_file_that_passes_the_check(lender):
    drafted = scorewatch("init", lender.folder / "development.parquet")
    lender.file.write_text(drafted.out)
    assert (lender.model.score.column, lender.model.score.kind) == ("pd", "probability")
    assert list(lender.model.features) == ["income", "channel", "amount"]
    assert lender.command("check").status == 0


def test_missing_sample_error_names_the_file(tmp_path):
    result = scorewatch("init", tmp_path / "none.csv")
    assert (result.status, "none.csv" in result.err) == (1, True)


def test_draft_infers_booked_holdout_and_unrecognized_labels(lender):
    def insured(n, seed):
        rows = applicants(n, seed)
        return rows.assign(claim=rows.pop("bad").map({0: "None made", 1: "Paid out"}))

    lender.develop(
        insured(2000, 0).assign(part=["train", "test"] * 1000, married=["M", "S"] * 1000)
    )
    rows = insured(400, 1).assign(result=["Approved", "Declined", "Not approved", "Approved"] * 100)
    rows.insert(0, "last", ["Approved", "Refused"] * 200)
    lender.deliver("2026-01-05", rows.drop(columns="claim"))
    lender.write("outcomes/all.csv", rows[["id", "channel", "claim"]])
    folder = lender.folder
    sources = ("--scores", folder / "scores", "--outcomes", folder / "outcomes")
    lender.file.write_text(scorewatch("init", folder / "development.parquet", *sources).out)
    model = lender.model
    assert (model.outcomes.bad, model.outcomes.good) == (("Paid out",), ("None made",))
    assert (model.scores.booked.column, model.scores.booked.values) == ("result", ("Approved",))
    assert (model.development.holdout.column, model.development.label) == ("part", "claim")
    assert list(model.features) == ["income", "channel", "amount"]
    assert "400 rows, 200 of them booked" in lender.command("check").out


def test_draft_combines_development_flag_with_monthly_days_past_due(lender):
    books = []
    for seed, month in enumerate(pd.date_range("2026-01-31", periods=4, freq="ME"), start=1):
        rows = applicants(300, seed).assign(
            day=[month - pd.Timedelta(days=it) for it in range(20)] * 15
        )
        lender.write(f"scores/apps_{month:%Y%m}.csv", rows.drop(columns="bad"))
        books.append(rows[["id"]].assign(dpd=rows.bad * 90 + rows.index % 3 * 30))
        lender.write(f"outcomes/book_{month:%Y%m}.csv", pd.concat(books).assign(day=month))
    folder = lender.folder
    sources = ("--scores", folder / "scores", "--outcomes", folder / "outcomes")
    drafted = scorewatch("init", folder / "development.parquet", *sources, "--window", "1 month")
    lender.file.write_text(drafted.out)
    model = lender.model
    assert (model.scores.cadence, model.outcomes.layout) == ("monthly", "statuses")
    assert (model.outcomes.bad.at_least, model.development.bad) == (90, ("1",))
    lender.file.write_text(drafted.out.replace("  bad: [1]", "  # bad: [1]"))
    assert "set 'development.bad'" in lender.command("check").err
    lender.file.write_text(drafted.out)
    lender.run("2026-04-30")
    assert lender.figures("development").value.bads == applicants(20_000, 0).bad.sum()
    # Those scored on the month's last day were bad in that day's status already.
    january = lender.figures("2026-01").value
    assert january.bads + january.accounts_already_bad == applicants(300, 1).bad.sum()


def test_panel_with_an_odd_id_and_an_unseen_default_grade_is_drafted(tmp_path):
    def month(end, grades):
        rows = applicants(600, 1)
        grade = pd.qcut(rows.pd, len(grades), labels=list(grades))
        return pd.DataFrame({"as_of_date": end, "HH Key": rows.id, "grade": grade, "bad": rows.bad})

    sample, scores = tmp_path / "sample.xlsx", tmp_path / "scores.csv"
    pd.concat([month("2025-11-28", "123"), month("2025-12-31", "123")]).to_excel(
        sample, index=False
    )
    month("2026-01-30", "123X").drop(columns="bad").to_csv(scores, index=False)
    (file := tmp_path / "model.yaml").write_text(scorewatch("init", sample, "--scores", scores).out)
    model = load_model(file)
    assert model.id == "HH Key"
    assert [grade.name for grade in model.score.grades if grade.default] == ["X"]


@pytest.mark.parametrize(("every", "cadence"), [(5, "irregular"), (30, "daily")])
def test_feed_with_many_empty_days_is_not_drafted_as_daily(lender, every, cadence):
    days = pd.date_range("2026-01-01", periods=90).delete(slice(1, None, every))
    lender.write("scored.csv", applicants(len(days), 1).assign(scored_on=days))
    files = lender.folder / "development.parquet", "--scores", lender.folder / "scored.csv"
    lender.file.write_text(scorewatch("init", *files).out)
    assert lender.model.scores.cadence == cadence
