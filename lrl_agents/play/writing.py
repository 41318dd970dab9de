"""Writes a run to a directory: its record and checkpoint, and readable copies beside them."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property, partial
from pathlib import Path

import numpy as np

from lrl_agents._support.arrays import Floats
from lrl_agents._support.files import PathLike
from lrl_agents._support.state import OnDemand, under
from lrl_agents._support.text import csv_bytes
from lrl_agents.errors import InputError
from lrl_agents.games.base import Game
from lrl_agents.games.finite import FiniteGame, finite
from lrl_agents.play.archive import Archive
from lrl_agents.play.correlation import devices_to_record
from lrl_agents.play.engine import Engine
from lrl_agents.play.readable_policy import is_listed_unasked, readable_policy
from lrl_agents.play.results import Results
from lrl_agents.storage import run_files
from lrl_agents.storage.folder import Folder, open_folder, require_empty
from lrl_agents.storage.packing import PackedGame, pack_game
from lrl_agents.storage.saved_run import SavedRun

REPORT = "run report"
"""The job of the files that describe one round, and that the next save deletes."""


def _record(run: Results, engine: Engine) -> OnDemand:
    game = run.game

    def declared(result: str) -> Floats:
        return engine.result(result)[game.declared_order]

    def average_behaviors() -> Floats:
        profile = engine.result("average")
        for tree, own in zip(finite(game, "A policy").treeplexes, game.split(profile), strict=True):
            own[:] = tree.normalize(own)
        return profile[game.declared_order]

    strategies = policies = {name: partial(declared, name) for name in ("average", "current")}
    if isinstance(game, FiniteGame):
        policies = {
            "average": partial(average_behaviors),
            "current": partial(declared, "behaviors"),
        }
    joint = run.joint_distribution
    small = under("history", run.history) | ({} if joint is None else {"joint_distribution": joint})
    small |= devices_to_record(engine)
    for player, learner in enumerate(engine.learners):
        for name, vector in (("start", learner.start), ("start_behavior", learner.start_behavior)):
            if vector is not None:
                small[f"{name}.{player}"] = learner.strategy_set.declared(vector)
    return OnDemand(
        {f"strategies.{name}": make for name, make in strategies.items()}
        | {f"policy.{name}": make for name, make in policies.items()}
        | {name: partial(np.asarray, array) for name, array in small.items()}
    )


@contextmanager
def as_saved(run: Results, source: Engine | Archive) -> Iterator[SavedRun]:
    """The run as it stands. Its arrays are read on demand, so no round may be played meanwhile."""
    if isinstance(source, Archive):
        yield source.saved
        return
    lenient, source.lenient = source.lenient, True
    try:
        facts = {
            "agents": source.seat_facts(),
            "alternate": run.alternate,
            "tracked": run.tracked,
            "results": run.summary(),
        }
        yield SavedRun(facts, _record(run, source), source.state.on_demand())
    finally:
        source.lenient = lenient


class RunWriter:
    """Saves one run, as often as asked, to a directory that `run_writer` has locked."""

    def __init__(self, game: Game, checksums: set[str], folder: Folder) -> None:
        self._game, self._checksums, self.folder = game, checksums, folder

    @cached_property
    def _packed(self) -> PackedGame:
        return pack_game(self._game, lasting=True)

    def save(self, saved: SavedRun) -> None:
        folder, frozen = self.folder, Results(Archive(self._game, saved), saved.facts["alternate"])
        try:
            run_files.adopt_files(folder)
            saved.write(folder, self._packed, self._checksums.add)
            folder.remove(REPORT)  # Better missing than from another round.
            run_files.remove_unused(folder)
            report = {"history.csv": csv_bytes(frozen.history.rows())}
            if is_listed_unasked(self._game):
                outcome = saved.facts["results"]["outcome"]
                report["policy.json"] = b"".join(readable_policy(frozen, outcome))
            folder.write(REPORT, report)
        except OSError as error:
            error.add_note(
                f"Saving to {folder.path} failed; its last checkpoint, if any, is whole."
            )
            raise


def _check_vacant(checksums: set[str], path: Path) -> None:
    if not (path / run_files.MANIFEST).exists():
        # A first save that was killed leaves data files that nothing lists.
        require_empty(path, run_files.is_data_file)
    elif run_files.read_manifest(path)["checksum"] not in checksums:
        raise InputError(
            f"{path} already holds a run. Continue it with lrl resume (load_run in Python), "
            "choose another directory, or pass --overwrite (overwrite=True in Python)."
        )


@contextmanager
def run_writer(run: Results, directory: PathLike, overwrite: bool = False) -> Iterator[RunWriter]:
    """Lock a directory that is empty, or holds a save that `run` continues, or may be replaced."""
    with open_folder(directory, overwrite, partial(_check_vacant, run.checkpoints)) as folder:
        yield RunWriter(run.game, run.checkpoints, folder)
