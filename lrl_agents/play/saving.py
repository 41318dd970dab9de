"""Saves a run to a directory, and `load_run` reads it back."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path

import numpy as np

from lrl_agents._support.files import PathLike, is_empty, locked, new_directory, write_file
from lrl_agents._support.state import from_npz, part_of, to_npz, under
from lrl_agents._support.text import json_bytes, write_csv
from lrl_agents.errors import InputError, flag
from lrl_agents.games.base import Game
from lrl_agents.games.finite import FiniteGame
from lrl_agents.interop.loading import GameLike, load_game
from lrl_agents.play.run import Run
from lrl_agents.play.saved_policy import stored_profile
from lrl_agents.play.saved_seats import describe_seat, restore_seat
from lrl_agents.storage import run_files
from lrl_agents.storage.packing import PackedGame, pack_game, require_same_game, unpack_game

_HISTORY, _POLICY = "history.csv", "policy.json"
_DERIVED = (_HISTORY, _POLICY, "regret.png", "swap_regret.png", "path_length.png", "outcome.png")


def _policy_arrays(run: Run) -> dict[str, np.ndarray]:
    if isinstance(run.game, FiniteGame):
        average, current = run.average_policy().behaviors, run.current_policy().behaviors
    else:
        average, current = tuple(run.average_strategies()), tuple(run.current_strategies())
    order = run.game.declared_order
    return {"average": np.concatenate(average)[order], "current": np.concatenate(current)[order]}


def _readable_policy(run: Run) -> bytes:
    head = {"game": run.game.name, "fingerprint": run.game.fingerprint, "rounds": run.rounds}
    if not isinstance(run.game, FiniteGame):
        strategies = {"average": run.average_strategies(), "current": run.current_strategies()}
        return json_bytes(head | strategies | {"outcome": run.outcome}, indent=2)
    # A line for each infoset, so that it can be read, searched and compared.
    encode = json.JSONEncoder(ensure_ascii=False).encode
    fields = [f"{encode(key)}: {encode(value)}" for key, value in head.items()]
    for name, policy in (("average", run.average_policy()), ("current", run.current_policy())):
        fields.append(f'"{name}": [\n' + ",\n".join(map(encode, policy.table())) + "\n]")
    return ("{\n" + ",\n".join(fields) + "\n}\n").encode(errors="backslashreplace")


class RunWriter:
    """Saves one run, as often as asked, to a directory that `run_writer` has locked."""

    def __init__(self, run: Run, directory: Path) -> None:
        self._run, self.directory = run, directory

    @cached_property
    def _game(self) -> PackedGame:
        return pack_game(self._run.game)

    def save(self) -> None:
        run, directory = self._run, self.directory
        history, results = run.history, run.summary()
        arrays = (
            under("state", run.state.snapshot())
            | under("history", history)
            | under("policy", _policy_arrays(run))
        )
        facts = {
            "game": self._game.facts,
            "agents": [describe_seat(seat) for seat in run.seats],
            "alternate": run.alternate,
            "tracked": run.tracked,
            "goal": run.goal and run.goal._asdict(),
            "results": results,
        }
        files = {**self._game.files, run_files.STATE: to_npz(arrays)}
        policy = _readable_policy(run)
        try:
            run.checkpoints.add(run_files.write_checkpoint(directory, facts, files))
            for name in _DERIVED:  # Better missing than from another round.
                (directory / name).unlink(missing_ok=True)
            run_files.remove_unused(directory)
            write_csv(directory / _HISTORY, history.rows())
            write_file(directory / _POLICY, policy)
        except OSError as error:
            error.add_note(f"Saving to {directory} failed; its last checkpoint, if any, is whole.")
            raise


def _check_vacant(run: Run, path: Path) -> None:
    if not (path / run_files.MANIFEST).exists():
        # A first save that was killed leaves data files that nothing lists.
        new_directory(path, overwrite=is_empty(path, run_files.is_data_file))
    elif run_files.read_manifest(path)["checksum"] not in run.checkpoints:
        raise InputError(
            f"{path} already holds a run. Continue it with lrl resume (load_run in Python), "
            "choose another directory, or pass --overwrite (overwrite=True in Python)."
        )


@contextmanager
def run_writer(run: Run, directory: PathLike, overwrite: bool = False) -> Iterator[RunWriter]:
    """Lock a directory that is empty, or holds a save that `run` continues, or may be replaced."""
    path = Path(directory).expanduser().absolute()
    if flag("overwrite", overwrite):
        new_directory(path, overwrite)
    else:
        _check_vacant(run, path)  # Before the lock, whose file would change the directory.
    with locked(path):
        if not overwrite:
            _check_vacant(run, path)
        yield RunWriter(run, path)


def _game_of(packed: PackedGame, given: GameLike | None) -> Game:
    if given is None:
        return unpack_game(packed)
    recipe = packed.facts["recipe"] or {}
    limits = {key: recipe[key] for key in ("add_recall", "max_nodes") if key in recipe}
    return require_same_game(packed.facts, load_game(given, **limits))


def load_run(
    directory: PathLike, game: GameLike | None = None, *, threads: int | None = None
) -> Run:
    """Open a saved run, to read its results or to `advance` it. The files are left as they are.

    Only a game made of Python code must be passed again. Any `game` must be the saved one.
    """
    manifest, files = run_files.read_checkpoint(directory)
    compiled = _game_of(PackedGame(manifest["game"], files), game)
    arrays = from_npz(files[run_files.STATE])
    state, behaviors = part_of(arrays, "state"), stored_profile(compiled, arrays["policy.current"])
    seats = [
        restore_seat(compiled, player, facts, part_of(state, f"seat{player}"), behaviors[player])
        for player, facts in enumerate(manifest["agents"])
    ]
    return Run._restored(compiled, seats, manifest, state, part_of(arrays, "history"), threads)
