import pytest
import sqlalchemy as sa
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext

from scorewatch.common import environment
from scorewatch.common.errors import ServiceError
from scorewatch.store.database import Database, open_database
from scorewatch.store.tables import REVISION, REVISION_TABLE, metadata


def test_the_migrations_build_exactly_the_declared_tables(each_store):
    with open_database().reading() as connection:
        context = MigrationContext.configure(connection, opts={"version_table": REVISION_TABLE})
        assert compare_metadata(context, metadata) == []


def test_a_store_from_a_later_release_is_left_alone(each_store):
    with open_database().transaction() as connection:
        later = int(REVISION) + 1
        connection.execute(sa.text(f"UPDATE {REVISION_TABLE} SET version_num = '{later}'"))
    with pytest.raises(ServiceError, match="newer Scorewatch"):
        Database(sa.make_url(environment.get_database_url()))


def test_a_file_that_is_no_database_is_named_and_kept(lender, home):
    home.mkdir()
    (home / "scorewatch.db").write_text("minutes of the model committee" * 20)
    result = lender.command("status")
    assert (result.status, "scorewatch.db" in result.err) == (1, True)
    assert (home / "scorewatch.db").read_text().startswith("minutes")
