"""Alembic's entry point. The store passes in a connection that is already in a transaction."""

from alembic import context

from scorewatch.store.tables import REVISION_TABLE

context.configure(connection=context.config.attributes["connection"], version_table=REVISION_TABLE)
context.run_migrations()
