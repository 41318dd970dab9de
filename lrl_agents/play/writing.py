"""Writes a run to a directory: its record and checkpoint, and readable copies beside them."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property, partial
from pathlib import Path
from typing import Any

import numpy as np

from lrl_agents._support.files import PathLike
from lrl_agents._support.state import Arrays, under
from lrl_agents._support.text import csv_bytes, json_bytes
from lrl_agents.errors import InputError
from lrl_agents.games.base import Game
from lrl_agents.games.finite import FiniteGame
from lrl_agents.play.archive import Archive
from lrl_agents.play.engine import Engine
from lrl_agents.play.results import Results
from lrl_agents.storage import run_files
from lrl_agents.storage.folder import Folder, open_folder, require_empty
from lrl_agents.storage.packing import PackedGame, pack_game
from lrl_agents.storage.saved_run import SavedRun

REPORT = "run report"
"""The job of the files that describe one round, and that the next save deletes."""


def _record(run: Results) -> Arrays:
    strategies: dict[str, Any] = {
        "average": run.points("average"),
        "current": run.points("current"),
    }
    policies = strategies
    if isinstance(run.game, FiniteGame):
        average, current = run.average_policy(), run.current_policy()
        policies = {"average": average.behaviors, "current": current.behaviors}
    profiles = under("strategies", strategies) | under("policy", policies)
    order, joint = run.game.declared_order, run.joint_distribution
    return (
        {name: np.concatenate(profile)[order] for name, profile in profiles.items()}
        | under("history", run.history)
        | ({} if joint is None else {"joint_distribution": joint})
    )


def as_saved(run: Results, source: Engine | Archive) -> SavedRun:
    """The run as it stands, which must be between two rounds."""
    if isinstance(source, Archive):
        return source.saved
    lenient, source.lenient = source.lenient, True
    try:
        facts = {
            "agents": source.seat_facts(),
            "alternate": run.alternate,
            "tracked": run.tracked,
            "results": run.summary(),
        }
        return SavedRun(facts, _record(run), source.state.snapshot())
    finally:
        source.lenient = lenient


def _readable_policy(run: Results, outcome: object) -> bytes:
    head = {"game": run.game.name, "fingerprint": run.game.fingerprint, "rounds": run.rounds}
    if not isinstance(run.game, FiniteGame):
        strategies = {"average": run.average_strategies(), "current": run.current_strategies()}
        return json_bytes(head | strategies | {"outcome": outcome}, indent=2)
    # A line for each infoset, so that it can be read, searched and compared.
    encode = json.JSONEncoder(ensure_ascii=False).encode
    fields = [f"{encode(key)}: {encode(value)}" for key, value in head.items()]
    for name, policy in (("average", run.average_policy()), ("current", run.current_policy())):
        fields.append(f'"{name}": [\n' + ",\n".join(map(encode, policy.table())) + "\n]")
    return ("{\n" + ",\n".join(fields) + "\n}\n").encode(errors="backslashreplace")


class RunWriter:
    """Saves one run, as often as asked, to a directory that `run_writer` has locked."""

    def __init__(self, game: Game, checksums: set[str], folder: Folder) -> None:
        self._game, self._checksums, self.folder = game, checksums, folder

    @cached_property
    def _packed(self) -> PackedGame:
        return pack_game(self._game)

    def save(self, saved: SavedRun) -> None:
        folder, frozen = self.folder, Results(Archive(self._game, saved), saved.facts["alternate"])
        try:
            run_files.adopt_files(folder)
            saved.write(folder, self._packed, self._checksums.add)
            folder.remove(REPORT)  # Better missing than from another round.
            run_files.remove_unused(folder)
            history = csv_bytes(frozen.history.rows())
            policy = _readable_policy(frozen, saved.facts["results"]["outcome"])
            folder.write(REPORT, {"history.csv": history, "policy.json": policy})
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
