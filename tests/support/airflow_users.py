"""Run as a script: set up Airflow's database, its DAGs and users, in one slow-to-start process."""

import sys

from airflow.cli.cli_parser import get_parser

from tests.support.browser import PASSWORD

# Without these the UI itself, and its list of plugins, refuse a user.
BASICS = [("can_read", "Website"), ("can_read", "Plugins")]


def airflow(*arguments):
    parsed = get_parser().parse_args(arguments)
    parsed.func(parsed)


def add_users(only_dag):
    from airflow.providers.fab.auth_manager.cli_commands.utils import get_application_builder

    rights = {
        "reader": [("can_read", f"DAG:{only_dag}")],
        "owner": [("can_read", f"DAG:{only_dag}"), ("can_edit", f"DAG:{only_dag}")],
    }
    with get_application_builder() as builder:
        security = builder.sm
        for name, pairs in rights.items():
            role = security.add_role(name)
            for pair in [*BASICS, *pairs]:
                security.add_permission_to_role(role, security.create_permission(*pair))
        for name, role in (("admin", "Admin"), ("reader", "reader"), ("owner", "owner")):
            email = f"{name}@example.com"
            assert security.add_user(name, name, "Test", email, security.find_role(role), PASSWORD)


if __name__ == "__main__":
    airflow("db", "migrate")
    airflow("dags", "reserialize")
    add_users(sys.argv[1])
