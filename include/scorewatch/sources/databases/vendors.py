"""The differences between databases that matter to one read-only query."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Vendor:
    name: str
    # sqlglot's name for its SQL.
    dialect: str = ""
    # Drivers mark parameters in five ways, so dates are written into the query.
    date: str = "DATE '{}'"
    read_only: str | None = None
    # The statement that sets the session's time zone to {zone}, or else to {offset}.
    set_time_zone: str | None = None
    # The query for at most one row of `SELECT {}`.
    select_one: str = "SELECT {} LIMIT 1"


_SET_TIME_ZONE = "SET TIME ZONE '{zone}'"

POSTGRES = Vendor("PostgreSQL", "postgres", set_time_zone="SET LOCAL TIME ZONE '{zone}'")
REDSHIFT = Vendor("Redshift", "redshift", set_time_zone="SET timezone TO '{zone}'")
SQLITE = Vendor("SQLite", "sqlite", "'{}'", "PRAGMA query_only = ON")
MYSQL = Vendor(
    "MySQL",
    "mysql",
    read_only="START TRANSACTION READ ONLY",
    # A server knows zones by name only if its time zone tables were loaded.
    set_time_zone="SET time_zone = "
    "IF(CONVERT_TZ(NOW(), '+00:00', '{zone}') IS NULL, '{offset}', '{zone}')",
)
SQL_SERVER = Vendor("SQL Server", "tsql", "CAST('{}' AS DATE)", select_one="SELECT TOP 1 {}")
ORACLE = Vendor(
    "Oracle",
    "oracle",
    read_only="SET TRANSACTION READ ONLY",
    set_time_zone="ALTER SESSION SET TIME_ZONE = '{zone}'",
    select_one="SELECT {} FETCH FIRST 1 ROWS ONLY",
)
SNOWFLAKE = Vendor("Snowflake", "snowflake", set_time_zone="ALTER SESSION SET TIMEZONE = '{zone}'")
TRINO = Vendor("Trino", "trino", set_time_zone=_SET_TIME_ZONE)
DATABRICKS = Vendor("Databricks", "databricks", set_time_zone=_SET_TIME_ZONE)
SPARK = Vendor("Spark", "spark", set_time_zone=_SET_TIME_ZONE)
BIGQUERY = Vendor("BigQuery", "bigquery", set_time_zone="SET @@time_zone = '{zone}'")

_BY_SCHEME = {
    **dict.fromkeys(["postgres", "postgresql"], POSTGRES),
    **dict.fromkeys(["mysql", "mariadb"], MYSQL),
    **dict.fromkeys(["bigquery", "gcpbigquery", "google_cloud_platform"], BIGQUERY),
    "redshift": REDSHIFT,
    "sqlite": SQLITE,
    "mssql": SQL_SERVER,
    "oracle": ORACLE,
    "snowflake": SNOWFLAKE,
    "trino": TRINO,
    "databricks": DATABRICKS,
}


def get_vendor(scheme: str, host: str | None) -> Vendor:
    """Return the vendor of an Airflow connection type, or of a SQLAlchemy URL's scheme."""
    scheme = scheme.partition("+")[0]
    vendor = _BY_SCHEME.get(scheme) or Vendor(scheme, date="CAST('{}' AS DATE)")
    return REDSHIFT if vendor is POSTGRES and ".redshift" in (host or "") else vendor
