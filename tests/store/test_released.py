"""What a released version stored opens whole, and its nights go on from there."""

import gzip
import shutil

import pytest
import sqlalchemy as sa
from alembic import command, config

from scorewatch.store.tables import REVISION, REVISION_TABLE
from tests.store.release import EARLIER_NIGHT, NEXT_NIGHT, RELEASED
from tests.support.lender import exported, read_export, scorewatch


def assert_holds(found, saved_file, where=None):
    """Later releases may add rows and columns, but lose or change none."""
    saved = read_export(gzip.decompress(saved_file.read_bytes()).decode())
    if where:
        # Measured again on another processor, a figure's last digit may move, and its stamp too.
        saved = saved.query(where).drop(columns="as_of")
    saved, found = (it[saved.columns].round(6).astype(object) for it in (saved, found))
    # Since the first release, a reason has gained what would settle it.
    saved, found = (it.replace("; [^;]* settle it$", "", regex=True) for it in (saved, found))
    assert len(saved.merge(found.drop_duplicates())) == len(saved), saved_file.name


def test_each_format_has_a_fixture():
    revisions = {int(fixture.name.partition("-")[0]) for fixture in RELEASED.iterdir()}
    assert revisions == set(range(1, int(REVISION) + 1))


@pytest.mark.parametrize("fixture", sorted(RELEASED.iterdir()), ids=lambda it: it.name)
def test_it_opens_and_its_pending_cohorts_mature(fixture, home, tmp_path):
    shutil.copytree(fixture, home)
    (home / "scorewatch.db").write_bytes(gzip.decompress((home / "scorewatch.db.gz").read_bytes()))
    model = home / "loans.yaml"
    for file in fixture.glob("*.csv.gz"):
        if (table := file.name.partition(".")[0]) not in ("earlier", "next"):
            assert_holds(exported(model, table), file)
    assert_holds(
        exported(model, "measurements", "--as-of", EARLIER_NIGHT), fixture / "earlier.csv.gz"
    )
    assert scorewatch("report", model, "-o", tmp_path / "pack.xlsx").status == 0
    # The deliveries and the sample are gone, so this rests on the old ledger alone.
    assert scorewatch("run", model, "--date", NEXT_NIGHT).status == 0
    figures = exported(model, "measurements")
    assert_holds(
        figures,
        fixture / "next.csv.gz",
        f"(metric != 'iv' or as_of != '{NEXT_NIGHT}') and status != 'pending'",
    )
    april = figures.query("period == '2026-04' and metric in ('auc', 'mae', 'log_loss')")
    assert len(april) and april.value.notna().all()
    assert "acknowledged" in set(exported(model, "alerts").state)


def test_it_opens_on_postgresql_too(postgres, home, monkeypatch):
    fixture = RELEASED / "1"
    shutil.copytree(fixture, home)
    (home / "released.db").write_bytes(gzip.decompress((home / "scorewatch.db.gz").read_bytes()))
    url = postgres.new_database()
    _copy_store(f"sqlite:///{home}/released.db", url, fixture.name)
    monkeypatch.setenv("SCOREWATCH_DATABASE_URL", url)
    for table in ("measurements", "alerts"):
        assert_holds(exported(home / "loans.yaml", table), fixture / f"{table}.csv.gz")


def _copy_store(sqlite_url, postgres_url, revision):
    urls = sqlite_url, sa.make_url(postgres_url).set(drivername="postgresql+psycopg")
    source, target = (sa.create_engine(url, poolclass=sa.NullPool) for url in urls)
    with source.connect() as old, target.begin() as new:
        settings = config.Config(attributes={"connection": new})
        settings.set_main_option("script_location", "scorewatch.store:migrations")
        command.upgrade(settings, revision)
        tables = sa.MetaData()
        tables.reflect(old, only=lambda name, _: name != REVISION_TABLE)
        for table in tables.sorted_tables:
            if rows := old.execute(table.select()).mappings().all():
                new.execute(table.insert(), [dict(row) for row in rows])
            if "id" in table.c:
                sequence = sa.func.pg_get_serial_sequence(table.name, "id")
                new.execute(sa.select(sa.func.setval(sequence, sa.func.max(table.c.id))))
