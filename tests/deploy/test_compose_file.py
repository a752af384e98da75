"""The Compose file as Compose reads it, and the first thing that it runs."""

import os
import re
import subprocess

import pytest

from tests.deploy.stack import CHECKOUT, Stack, compose_services, copy_project

ONE_MACHINE = {"prepare", "postgres", "mail", "init"}
ONE_MACHINE |= {"api-server", "scheduler", "dag-processor", "triggerer"}


@pytest.mark.parametrize(
    ("profile", "executor", "added"),
    [("", "LocalExecutor", set()), ("celery", "CeleryExecutor", {"redis", "s3", "worker"})],
)
def test_every_port_is_on_loopback_and_every_mount_of_the_checkout_is_read_only(
    tmp_path, profile, executor, added
):
    (copy_project(tmp_path) / ".env").write_text(f"COMPOSE_PROFILES={profile}\n")
    services = compose_services(tmp_path)
    assert set(services) == ONE_MACHINE | added
    assert services["scheduler"]["environment"]["AIRFLOW__CORE__EXECUTOR"] == executor
    ports = [port for it in services.values() for port in it.get("ports", [])]
    assert {f"{it['host_ip']}:{it['published']}" for it in ports} == {
        "127.0.0.1:8080",
        "127.0.0.1:8025",
    }
    mounts = [mount for it in services.values() for mount in it.get("volumes", [])]
    for mount in (it for it in mounts if it["type"] == "bind"):
        assert mount["read_only"]
        assert (CHECKOUT / os.path.relpath(mount["source"], tmp_path)).is_dir()


def test_a_worker_says_so_when_the_scheduler_would_send_it_nothing(tmp_path):
    worker = compose_services(copy_project(tmp_path), "--profile", "celery")["worker"]
    variables = worker["environment"] | {"PATH": os.defpath}
    done = subprocess.run(worker["command"], env=variables, capture_output=True, text=True)
    assert done.returncode == 2
    assert "COMPOSE_PROFILES=celery" in done.stderr


def test_the_image_has_the_pinned_airflow():
    pinned = re.search(r"(?m)^apache-airflow==(\S+)", (CHECKOUT / "requirements.txt").read_text())
    assert f"FROM apache/airflow:slim-{pinned[1]}-" in (CHECKOUT / "Dockerfile").read_text()


def test_secrets_are_private_differ_between_sites_and_last(tmp_path):
    def secrets(stack):
        stack.complete("prepare")
        return {file: file.read_text() for file in stack.folder.glob("volumes/*/*")}

    one, other = (Stack(tmp_path / name, {5432: 1}) for name in ("one", "other"))
    first = secrets(one)
    assert len({*first.values(), *secrets(other).values()}) == 2 * len(first) > 20
    # Only root can give files away.
    user = os.getuid() or 50000
    one.configure(SCOREWATCH_UID=user)
    assert secrets(one) == first
    assert {(it.stat().st_uid, it.stat().st_mode & 0o777) for it in first} == {(user, 0o600)}
    assert one.volume("logs").stat().st_uid == user
    assert one.log("prepare").read_text() == ""
