"""The table of records as revision 1 left it, whose bodies are not compressed."""

import sqlalchemy as sa

records = sa.table(
    "scorewatch_records",
    *map(sa.column, ("id", "version_id", "kind", "segment", "grain")),
    *(sa.column(name, sa.Date) for name in ("ends_on", "as_of")),
    *(sa.column(name, sa.LargeBinary) for name in ("verdict", "body")),
)
