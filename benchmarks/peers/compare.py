"""Count one file with Scorewatch and with each other library, and check that the answers agree."""

import json
import re
import subprocess
from collections.abc import Iterator
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np
from scipy.spatial.distance import jensenshannon

from benchmarks.counting import DAY, frozen_night
from benchmarks.environments import PEERS, python_of
from benchmarks.page import Row, duration, judged, target_row, times
from benchmarks.peers.drift import Answer
from benchmarks.population import model_file, population, write
from benchmarks.timing import MILLION, command, fastest, fresh_home, process, scaled, seconds_of
from scorewatch.common.periods import Period
from scorewatch.metrics.divergences import compute_stability_metrics
from scorewatch.pipeline.count import count
from scorewatch.pipeline.stability import measure_stability
from scorewatch.queries.reader import History, histories
from scorewatch.schemas.snapshot import LevelBins, NumericBins


class Peer(NamedTuple):
    name: str
    library: str
    asked: str

    @property
    def title(self) -> str:
        pins = (PEERS / "requirements.txt").read_text()
        return f"{self.name} {re.findall(rf'{self.name.lower()}==(.*)', pins)[0]}"


MONITORS = [
    Peer("NannyML", "nannyml", "Jensen-Shannon distance of one chunk, as it has no PSI"),
    Peer("popmon", "popmon", "Histograms alone, in development's bins"),
    Peer("Evidently", "evidently", "One PSI for each column, with no report rendered"),
]
SCRIPTS = [
    Peer("Polars", "polars", "Counts alone"),
    Peer("Polars", "polars-ledger", "Counts, repeated ids, and a file of ids and scores"),
]


class Contender(subprocess.Popen[str]):
    """A library that has prepared itself in its own process, and waits for its turns."""

    def __init__(self, peer: Peer, folder: Path) -> None:
        self._python = python_of("peers")
        self._script = [str(PEERS / "drift.py"), str(folder), peer.library]
        pipe = subprocess.PIPE
        super().__init__([self._python, *self._script], stdin=pipe, stdout=pipe, text=True)
        self.answer = self._read()
        self._text = self.answer["text"]

    def _read(self) -> Answer:
        return json.loads(next(line for line in self.stdout or () if line.startswith("{")))

    def turn(self) -> float:
        print(file=self.stdin, flush=True)
        self.answer = self._read()
        return self.answer["seconds"]

    def whole_command(self) -> float:
        return process(*self._script, self._text, python=self._python).seconds


def _assert_agreement(answer: Answer, history: History) -> None:
    snapshot = history.snapshot
    then, now = map(snapshot.by_column, (snapshot.development(), history.counts(Period.day(DAY))))
    figures = {
        "psi": compute_stability_metrics(then, now)["psi"],
        "jensen_shannon": jensenshannon(then, now, base=2, axis=1),
    }
    assert answer.keys() & {"levels", *figures}
    for place, bins in enumerate(snapshot.columns):
        name, counts = bins.column, now[place, : len(bins.labels)]
        if isinstance(bins, LevelBins):
            for figure in answer.keys() & figures:
                np.testing.assert_allclose(answer[figure][name], figures[figure][place], 1e-6)
            if "levels" in answer:
                assert answer["levels"][name] == dict(zip(bins.levels, counts, strict=False))
        elif "at_most" in answer:
            assert answer["at_most"][name] == counts.cumsum().tolist()


def _our_steps(file: Path) -> float:
    with fresh_home(file.parent):
        night = frozen_night(file)
        return sum(seconds_of(partial(step, night)) for step in (count, measure_stability))


def _first_run(file: Path) -> float:
    with fresh_home(file.parent):
        return command("run", file, "--date", DAY).seconds


def measure(folder: Path) -> Iterator[Row]:
    file = model_file(folder, population(scaled(100_000, 5_000), 0))
    write(population(scaled(MILLION, 5_000), 1), folder / f"scores/{DAY}/a.parquet")
    command("run", file, "--date", DAY)
    (history,) = histories("bench")
    edges = {it.column: it.edges for it in history.snapshot.columns if isinstance(it, NumericBins)}
    levels = [name for name in history.snapshot.subjects if name not in edges]
    (folder / "columns.json").write_text(json.dumps([edges, levels]))

    peers = MONITORS + SCRIPTS
    with ExitStack() as stack:
        others = [stack.enter_context(Contender(peer, folder)) for peer in peers]
        ours, *theirs = fastest(partial(_our_steps, file), *(other.turn for other in others))
    for other in others:
        _assert_agreement(other.answer, history)
    wholes = fastest(partial(_first_run, file), *(it.whole_command for it in others), turns=1)

    own = Peer("Scorewatch", "", "Checks, relationships, the ledger, and six figures, all stored")
    for peer, step, whole in zip([own, *peers], [ours, *theirs], wholes, strict=True):
        cells = {
            "Side": peer.name if peer is own else peer.title,
            "Asked for": peer.asked,
            "Time": duration(step),
            "Against Scorewatch's": "" if peer is own else times(step / ours),
            "Whole command": duration(whole),
        }
        yield Row("peers", cells)
    best, whole, peer = min(zip(theirs, wholes[1:], MONITORS, strict=False))
    yield target_row(
        "Counting 1 million rows, against the fastest monitoring library",
        duration(ours),
        f"{duration(best)}, {peer.name}",
        judged(best / ours, 20, times, at_least=True),
        f"{duration(wholes[0])}, against {duration(whole)}",
    )
