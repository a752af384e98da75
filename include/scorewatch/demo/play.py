"""Monitor the simulated bank, and keep it going afterwards."""

import sys
from collections.abc import Iterator
from datetime import UTC, date, datetime
from email import policy
from email.parser import BytesHeaderParser
from pathlib import Path
from shlex import quote
from shutil import which

from scorewatch.airflow.local import LocalAirflow
from scorewatch.airflow.names import get_nightly_dag_id
from scorewatch.airflow.replay import ReplayRun, replay_dag_runs
from scorewatch.common.periods import DAY
from scorewatch.config.load import list_model_files, load_model, load_model_directory
from scorewatch.config.model import Model
from scorewatch.demo.bank import deliver, write_bank
from scorewatch.demo.home import DemoHome
from scorewatch.demo.story import Story
from scorewatch.queries.status import model_status


def yesterday() -> date:
    return datetime.now(UTC).date() - DAY


def play(home: DemoHome) -> Iterator[str]:
    """Yields the lines to show, as it goes."""
    story = Story(yesterday())
    home.start_afresh(story)
    home.enter()
    yield f"Simulating a bank from {story.first_day} to {story.last_day} in {home.folder}"
    write_bank(home.folder, story)
    folder = home.folder / "models"
    models = {model.name: model for model in map(load_model, list_model_files(folder))}
    nights = [(models[name], day, what) for name, day, what in story.nights()]

    yield "\nRunning its nights through the Airflow DAG:"
    runs = [_night(model, day) for model, day, _ in nights]
    finished = replay_dag_runs(LocalAirflow(home.folder / "airflow"), runs)
    for (model, day, what), _ in zip(nights, finished, strict=True):
        now = datetime.combine(day + DAY, model.schedule.at, UTC)
        yield f"  {day}  {model.name:<15} {model_status(model, now).state:<6} {what}"

    yield "\nWhere the models stand:"
    for model in models.values():
        status = model_status(model)
        yield f"  {model.name} is {status.state}. {status.reason}"
    yield "\nTo see them in the Airflow UI, or to list the alerts:"
    command = f"SCOREWATCH_HOME={quote(str(home.folder))} {_program()}"
    yield f"  {command} up"
    yield f"  {command} alerts {quote(str(folder / 'demo_loans.yaml'))}"
    yield "\nThe emails:"
    for file in sorted(home.folder.glob("outbox/*.eml")):
        yield f"  {_subject(file)}\n    {file}"
    yield f"\nThe packs for {story.last_whole_month}, of one model and for the committee:"
    yield from (f"  {pack}" for pack in _write_packs(home, models["demo_loans"]))


def _night(model: Model, day: date) -> ReplayRun:
    """The run as the scheduler would have started it."""
    moment = datetime.combine(model.scores.delay.after(day), model.schedule.at, UTC)
    # Just after midnight, last night's run is not due yet.
    return ReplayRun(get_nightly_dag_id(model.name), min(moment, datetime.now(UTC)))


def _program() -> str:
    """After `make demo` the command is installed, but not on the PATH."""
    beside = Path(sys.executable).with_name("scorewatch")
    return "scorewatch" if which("scorewatch") or not beside.exists() else quote(str(beside))


def _subject(file: Path) -> str:
    return BytesHeaderParser(policy=policy.default).parsebytes(file.read_bytes())["Subject"]


def _write_packs(home: DemoHome, model: Model) -> list[Path]:
    from scorewatch.pipeline.committee import write_committee_pack
    from scorewatch.pipeline.pack import write_pack

    month = home.story.last_whole_month
    own, committee = (home.folder / f"{name}_pack.html" for name in (model.name, "committee"))
    write_pack(model, own, month)
    write_committee_pack(load_model_directory(home.folder / "models"), committee, month)
    return [own, committee]


def keep_delivering(home: DemoHome) -> None:
    """The bank's own work, without which the next scheduled night would find no delivery."""
    deliver(home.folder, home.story, yesterday())


def catch_up(home: DemoHome) -> None:
    """Run the nights that have passed since the demo was made, so that it is never stale."""
    from scorewatch.notifications.transport import default_transport
    from scorewatch.pipeline.run import run_night

    keep_delivering(home)
    for model in map(load_model, list_model_files(home.folder / "models")):
        if model_status(model).last_night != yesterday():
            run_night(model, yesterday(), default_transport())
