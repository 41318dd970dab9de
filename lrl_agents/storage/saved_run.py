"""A saved run as plain data: a permanent record, and a checkpoint from which to go on."""

import logging
from collections import ChainMap
from collections.abc import Callable, Mapping, MutableMapping
from dataclasses import dataclass
from typing import Any, NoReturn

from lrl_agents._support.files import PathLike
from lrl_agents._support.state import Arrays, OnDemand, part_of
from lrl_agents.errors import InputError
from lrl_agents.games.base import Game
from lrl_agents.interop.loading import GameLike, load_game
from lrl_agents.storage import format1
from lrl_agents.storage.folder import Folder
from lrl_agents.storage.old_welfare import add_welfare
from lrl_agents.storage.packing import PackedGame, require_same_game, unpack_game
from lrl_agents.storage.run_files import RECORD, STATE, read_files, write_files

logger = logging.getLogger(__name__)

_FACTS = ("agents", "alternate", "tracked", "goal", "results")


@dataclass(frozen=True, eq=False)
class SavedRun:
    """Vectors are in declared order. `docs/formats.md` lists the keys and the arrays."""

    facts: dict[str, Any]
    record: Mapping[str, Any]
    """The history, strategies and policies. Every later version reads these as they are."""
    checkpoint: Mapping[str, Any]
    """The ledger's, trackers' and learners' own arrays. Only resuming looks at them."""

    def write(
        self, folder: Folder, game: PackedGame, note_checksum: Callable[[str], object]
    ) -> None:
        facts, archives = (
            {"game": game.facts, **self.facts},
            {RECORD: self.record, STATE: self.checkpoint},
        )
        write_files(folder, facts, game.files, archives, note_checksum)


def _game_of(packed: PackedGame, given: GameLike | None, threads: int | None) -> Game:
    if given is None:
        return unpack_game(packed)
    recipe = packed.facts["recipe"] or {}
    limits = {key: recipe[key] for key in ("add_recall", "max_nodes") if key in recipe}
    return require_same_game(packed.facts, load_game(given, threads=threads, **limits))


def _read_what_is_whole(directory: PathLike) -> tuple[dict[str, Any], dict[str, Any]]:
    """A damaged checkpoint must not cost the record, so it fails only when it is asked for."""
    try:
        return read_files(directory)
    except InputError as error:
        manifest, files = read_files(directory, lambda role: role != STATE)
        if RECORD not in files:
            raise
        problem = f"{error} Its results and policies can be read, but it cannot be resumed."

    def refuse() -> NoReturn:
        raise InputError(problem)

    logger.warning("%s", problem)
    return manifest, files | {STATE: OnDemand({"strategies": refuse})}


def read_run(
    directory: PathLike, given: GameLike | None, threads: int | None
) -> tuple[Game, SavedRun, str]:
    """The game, the run and the save's checksum. A game that is `given` must be the saved one."""
    manifest, files = _read_what_is_whole(directory)
    game = _game_of(PackedGame(manifest["game"], files), given, threads)
    record: MutableMapping[str, Any]
    if manifest["format"] == 1:
        manifest, record, checkpoint = format1.upgrade(manifest, files[STATE], game)
    else:
        record, checkpoint = files[RECORD], files[STATE]
    facts = {key: manifest[key] for key in _FACTS}
    if "welfare" not in facts["results"]:
        add_welfare(game, facts["results"], record := ChainMap({}, record), checkpoint)
    return game, SavedRun(facts, record, checkpoint), manifest["checksum"]


def read_policies(directory: PathLike) -> tuple[Mapping[str, Any], Arrays]:
    """The manifest, and the `average` and `current` policies. The game is not built."""
    manifest, files = read_files(directory, lambda role: role == RECORD)
    if manifest["format"] == 1:
        manifest, files = read_files(directory, lambda role: role == STATE)
    return manifest, part_of(files.get(RECORD) or files[STATE], "policy")
