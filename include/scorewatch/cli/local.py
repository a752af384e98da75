"""Commands that run an Airflow on this machine."""

import os
import signal
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from scorewatch.common import environment
from scorewatch.common.errors import UsageError

if TYPE_CHECKING:
    from scorewatch.airflow.local import LocalAirflow
    from scorewatch.demo.home import DemoHome

commands = typer.Typer()


@commands.command()
def demo() -> None:
    """Monitor a simulated bank through the real DAG, apart from your own models."""
    from scorewatch.demo.home import DemoHome
    from scorewatch.demo.play import play

    home = DemoHome.find()
    _interrupt_once()
    with _sole_use(home.folder):
        for line in play(home):
            typer.echo(line)


@commands.command()
def up(
    port: Annotated[int, typer.Option(min=1, max=65535, help="On 127.0.0.1.")] = 8080,
    show_demo: Annotated[
        bool, typer.Option("--demo", help="Show the demo. The default while you have no models.")
    ] = False,
) -> None:
    """Start a local Airflow with the DAGs and the pages, on loopback only. Ctrl-C stops it."""
    from scorewatch.airflow.local import LocalAirflow
    from scorewatch.config.load import list_model_files
    from scorewatch.demo.home import DemoHome

    home, models = DemoHome.find(), environment.get_models_directory()
    if show_demo and not home.exists:
        raise UsageError("There is no demo yet. Run: scorewatch demo")
    folder = environment.get_home_directory() / "airflow"
    airflow = LocalAirflow(folder, port, password_folder=folder)
    _interrupt_once()
    with suppress(KeyboardInterrupt):
        if show_demo or home.folder == environment.get_home_directory():
            typer.echo("Showing the demo, and no model of your own.")
            _show_demo(home, airflow, until=lambda: False)
        elif home.exists and not list_model_files(models):
            typer.echo(f"Showing the demo, until you put a model file in {models}.")
            _show_demo(home, airflow, until=lambda: bool(list_model_files(models)))
            typer.echo("A model file has come. To see the demo again: scorewatch up --demo")
        typer.echo(
            f"Monitoring the model files in {models} ({len(list_model_files(models))} so far)."
        )
        with _sole_use(environment.get_home_directory()):
            _serve(airflow, until=lambda: False)
    typer.echo("Airflow has stopped.")


def _show_demo(home: DemoHome, own: LocalAirflow, until: Callable[[], bool]) -> None:
    """In an Airflow of its own, since it shares no store or mail server with real models."""
    from scorewatch.demo.play import catch_up, keep_delivering

    def is_over() -> bool:
        keep_delivering(home)
        return until()

    variables, airflow = dict(os.environ), replace(own, folder=home.folder / "airflow")
    home.enter()
    os.environ["SCOREWATCH_AIRFLOW_URL"] = airflow.url
    with _sole_use(home.folder):
        catch_up(home)
        airflow.rewrite_email_links(environment.get_outbox_directory())
        _serve(airflow, is_over)
    os.environ.clear()
    os.environ.update(variables)


def _serve(airflow: LocalAirflow, until: Callable[[], bool]) -> None:
    from scorewatch.airflow.local import USER
    from scorewatch.airflow.services import run_services

    typer.echo("Starting Airflow, which takes about half a minute.")
    with run_services(airflow) as services:
        typer.echo(f"Sign in at {airflow.url} as {USER} with the password {airflow.password}")
        if not environment.get_smtp_url():
            typer.echo(f"With no mail server, email goes to {environment.get_outbox_directory()}")
        typer.echo("Ctrl-C stops it.")
        while not until():
            time.sleep(2)
            services.check()


def _interrupt_once() -> None:
    """Any request to stop acts as Ctrl-C, and a second cannot cut the tidying short."""
    signals = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)

    def interrupt(*_: object) -> None:
        for number in signals:
            signal.signal(number, signal.SIG_IGN)
        raise KeyboardInterrupt

    for number in signals:
        # Under nohup, a closed terminal is no reason to stop.
        if number != signal.SIGHUP or signal.getsignal(number) != signal.SIG_IGN:
            signal.signal(number, interrupt)


@contextmanager
def _sole_use(home: Path) -> Iterator[None]:
    from filelock import FileLock, Timeout

    # The demo deletes its home, so its lock lies beside it.
    file = home.with_name("demo.lock") if home.name == "demo" else home / "airflow.lock"
    file.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    try:
        held = FileLock(file, mode=0o600).acquire(blocking=False)
    except Timeout:
        raise UsageError(f"'scorewatch up' or 'demo' is using {home}. Stop it first.") from None
    with held:
        yield
