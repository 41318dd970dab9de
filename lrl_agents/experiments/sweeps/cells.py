"""A sweep's cells. Each holds all that a worker needs, so workers read none of the user's files."""

import itertools
import logging
import threading
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache, cached_property, partial
from pathlib import Path
from typing import Any

from lrl_agents._support.specs import parse_agent
from lrl_agents._support.text import jsonable
from lrl_agents.errors import InputError, LrlError, cause_of
from lrl_agents.experiments.sweeps.grid import SEED, Grid, Lineup, has_seed
from lrl_agents.experiments.sweeps.own_learners import OwnLearner
from lrl_agents.games.catalog import is_named_game, named_game
from lrl_agents.interop.loading import load_game, names_a_file
from lrl_agents.interop.openspiel.names import is_fixed_by_name, openspiel_game
from lrl_agents.interop.openspiel.size import TooLargeError
from lrl_agents.learners.registry import BUILT_IN, LEARNERS
from lrl_agents.play.run import Run
from lrl_agents.play.saved_policy import SavedPolicy
from lrl_agents.storage.packing import PackedGame, pack_game, unpack_game
from lrl_agents.storage.run_files import digest_of, versions

logger = logging.getLogger(__name__)

_registering = threading.Lock()  # A Dask worker's threads may serve different sweeps.

Result = dict[str, Any]
"""JSON: a finished cell's measures, or under "error" why there are none."""


@dataclass(frozen=True, eq=False)
class Cell:
    game_number: int
    """Its game's place in the grid. The cells of all seeds share it, and so share a plot."""
    game_title: str
    lineup: Lineup
    """Its agents, before the seed is filled in."""
    game_name: str
    game: str | PackedGame
    specs: Lineup
    agents: tuple[str | SavedPolicy, ...]
    learners: tuple[OwnLearner, ...]
    seed: int | None
    rounds: int
    alternate: bool
    until: float | None
    track: tuple[str, ...]
    add_recall: bool
    max_nodes: int | None
    version: str | None

    @cached_property
    def key(self) -> str:
        """A digest of all that decides the result, the content of files included."""
        if isinstance(self.game, str):
            game = versions()["open_spiel"]
        else:
            game = self.game.facts["fingerprint"]
        agents = [each if isinstance(each, str) else each.checksum for each in self.agents]
        agents += [learner.digest for learner in self.learners]
        options = self.rounds, self.alternate, self.until, sorted(self.track), self.add_recall
        return digest_of([self.version, self.game_name, game, self.specs, agents, options])[:16]


def _portable_game(grid: Grid, game: Any) -> tuple[str, str | PackedGame]:
    """A game's name, and its string if that means the same anywhere, or else the game compiled.

    A load that allows one node finds a mistyped name now, and leaves the walk to the workers.
    """
    load = partial(load_game, add_recall=grid.add_recall, max_nodes=grid.max_nodes)
    if names_a_file(game):
        return str(game), pack_game(load(grid.base / Path(game).expanduser()))
    if isinstance(game, str) and is_named_game(game):
        return game, pack_game(named_game(game, grid.base))
    try:
        compiled = load(game, max_nodes=1) if isinstance(game, str) else load(game)
    except TooLargeError:
        if isinstance(game, str) and is_fixed_by_name(openspiel_game(game)):
            return game, game
        compiled = load(game)
    packed = pack_game(compiled)
    if not packed.is_whole:
        raise InputError(f"{packed.facts['name']} is Python code, which a sweep cannot send out.")
    if isinstance(game, str):
        return game, packed
    # Games built in Python often share their default name.
    return f"{compiled.name} [{compiled.fingerprint[:6]}]", packed


def _seeded(text: Any, seed: int | None) -> Any:
    return text.replace(SEED, str(seed)) if isinstance(text, str) else text


def _seeds_for(grid: Grid, texts: tuple[Any, ...]) -> list[int] | list[None]:
    """Runs are deterministic, so only a cell that mentions the seed is repeated."""
    for text in texts:
        if has_seed(text):
            if not grid.seeds:
                raise InputError(f"{text!r} has {SEED}, so the sweep needs seeds = [0, 1, ...].")
            return grid.seeds
    return [None]


def _all_cells(grid: Grid) -> Iterator[Cell]:
    @cache
    def agent(spec: str) -> str | SavedPolicy:
        return SavedPolicy.from_spec(spec, grid.base) if parse_agent(spec).name == "saved" else spec

    packed = cache(OwnLearner.packed)

    @cache
    def own_learners(lineup: Lineup) -> tuple[OwnLearner, ...]:
        names = dict.fromkeys(parse_agent(spec).name for spec in lineup)
        return tuple(packed(name) for name in names if name in LEARNERS and name not in BUILT_IN)

    for number, entry in enumerate(grid.games, 1):
        games: dict[int | None, tuple[str, str | PackedGame]] = {}
        for lineup, alternate, rounds in itertools.product(
            grid.lineups, grid.alternate, grid.rounds
        ):
            for seed in _seeds_for(grid, (entry, *lineup)):
                game_seed = seed if has_seed(entry) else None
                if game_seed not in games:
                    games[game_seed] = _portable_game(grid, _seeded(entry, seed))
                name, game = games[game_seed]
                specs = tuple(_seeded(spec, seed) for spec in lineup)
                yield Cell(
                    game_number=number,
                    game_title=entry if isinstance(entry, str) else name,
                    lineup=lineup,
                    game_name=name,
                    game=game,
                    specs=specs,
                    agents=tuple(map(agent, specs)),
                    learners=own_learners(lineup),
                    seed=seed,
                    rounds=rounds,
                    alternate=alternate,
                    until=grid.until,
                    track=grid.track,
                    add_recall=grid.add_recall,
                    max_nodes=grid.max_nodes,
                    version=versions()["lrl-agents"],
                )


def cells_of(grid: Grid) -> list[Cell]:
    """The grid's cells in order, each once."""
    cells: dict[str, Cell] = {}
    for cell in _all_cells(grid):
        cells.setdefault(cell.key, cell)
    if grid.seeds and (unseeded := sum(cell.seed is None for cell in cells.values())):
        logger.warning(
            "Runs are deterministic, so a cell with no %s in its game or agents runs once and "
            "has no seed. That goes for %d of the %d cells.",
            *(SEED, unseeded, len(cells)),
        )
    return list(cells.values())


def _played(cell: Cell) -> Result:
    if (version := versions()["lrl-agents"]) != cell.version:
        raise LrlError(f"The worker has lrl-agents {version}, and the sweep has {cell.version}.")
    if isinstance(cell.game, str):
        game = load_game(cell.game, add_recall=cell.add_recall, max_nodes=cell.max_nodes, threads=1)
    else:
        game = unpack_game(cell.game)
    with _registering:
        for learner in cell.learners:
            learner.register()
        run = Run(game, cell.agents, alternate=cell.alternate, track=cell.track, threads=1)
    run.advance(cell.rounds, until=cell.until)
    return {
        "versions": versions(),
        "fingerprint": game.fingerprint,
        "settings": run.settings,
        "reached_until": None if cell.until is None else run.gap <= cell.until,
        "results": run.summary(),
        "history": run.history,
    }


def run_cell(cell: Cell) -> Result:
    """What a worker does. A failure comes back as a result, so that the other cells go on."""
    try:
        return jsonable(_played(cell))
    except Exception as error:
        return {"error": cause_of(error)}
