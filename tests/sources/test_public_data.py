"""The same real loans, saved in every form, give the independently computed figures."""

from datetime import date

import pandas as pd
import pyreadstat
import pytest
import sqlalchemy as sa
import yaml

from tests.sources.reading import put
from tests.support.lakehouse import Delta, Iceberg
from tests.support.lending_club import assert_expected_figures, monitor
from tests.support.needs import public_data
from tests.support.s3 import new_bucket

DATES = {"development": "issued_on", "scores": "issued_on", "outcomes": "closed_on"}


@pytest.fixture(scope="module")
def tables():
    frames = {it: pd.read_csv(public_data(f"data/lending_club/{it}.csv.gz")) for it in DATES}
    return {
        name: frame.assign(**{DATES[name]: frame[DATES[name]].map(date.fromisoformat)})
        for name, frame in frames.items()
    }


def assert_figures(folder, tables, save):
    """`save` stores a table and returns the keys of its source."""
    keys = yaml.safe_load(public_data("data/lending_club/lifetime.yaml").read_text())
    for name, frame in tables.items():
        del keys[name]["path"]
        keys[name] |= save(name, frame)
    (file := folder / "model.yaml").write_text(yaml.safe_dump(keys))
    monitor(file)
    assert_expected_figures(file)


def format_as_european(frame, path):
    when = "closed_on" if "closed_on" in frame else "issued_on"
    frame = frame.assign(loan_id=frame.loan_id.map("{:08}".format))
    frame[when] = pd.to_datetime(frame[when]).dt.strftime("%d %b %Y")
    frame.rename(columns=str.upper).to_csv(path, sep=";", decimal=",", encoding="utf-8-sig")


SAVES = {
    ".parquet": lambda frame, path: frame.to_parquet(path, row_group_size=1000),
    "-hive": lambda frame, path: frame.to_parquet(path, partition_cols=[frame.columns[1]]),
    ".txt.gz": format_as_european,
    ".xlsx": lambda frame, path: frame.to_excel(path, startrow=2, engine="xlsxwriter"),
    ".sas7bdat": pyreadstat.write_sas7bdat,
}


@pytest.mark.parametrize("ending", SAVES)
def test_lending_club_from_files(tmp_path, tables, ending):
    def save(name, frame):
        SAVES[ending](frame, tmp_path / (name + ending))
        return {"path": name + ending}

    assert_figures(tmp_path, tables, save)


@pytest.mark.parametrize("kind", [Delta, Iceberg])
def test_lending_club_from_tables_after_overwrite_and_merge(tmp_path, tables, kind):
    def save(name, frame):
        table = kind(tmp_path / name, partition="term" if "term" in frame else None)
        wrong = {"outcomes": {"status": "Fully Paid"}}.get(name, {"pd": 0.9})
        table.append(frame[:500].assign(**wrong))
        table.overwrite(pd.concat([frame[:150].assign(**wrong), frame[200:]]))
        table.merge(frame[:200], "loan_id")
        return {"path": name}

    assert_figures(tmp_path, tables, save)


def test_lending_club_from_s3_with_ledger_in_s3(tmp_path, tables, s3, monkeypatch):
    bucket = new_bucket(s3)
    monkeypatch.setenv("SCOREWATCH_LEDGER_URL", f"{bucket}/ledger")
    endings = {"development": ".sas7bdat", "scores": ".parquet", "outcomes": ".txt.gz"}

    def save(name, frame):
        SAVES[endings[name]](frame, file := tmp_path / (name + endings[name]))
        put(f"{bucket}/{file.name}", file.read_bytes())
        return {"path": f"{bucket}/{file.name}"}

    assert_figures(tmp_path, tables, save)


@pytest.mark.parametrize("kind", ["postgresql", "sqlite"])
def test_lending_club_from_database(tmp_path, tables, request, monkeypatch, kind):
    url = f"sqlite:///{tmp_path}/warehouse.db"
    if kind == "postgresql":
        url = request.getfixturevalue("postgres").new_database()
    monkeypatch.setenv("WAREHOUSE", url)

    def save(name, frame):
        frame.to_sql(name, sa.create_engine(url, poolclass=sa.NullPool))
        days = " where issued_on between :first_day and :last_day" if name == "scores" else ""
        return {"sql": f"select * from {name}{days}", "url_env": "WAREHOUSE"}

    assert_figures(tmp_path, tables, save)
