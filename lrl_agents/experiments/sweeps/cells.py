"""A grid's cells: one run each, with all it needs, so workers read none of the user's files."""

import itertools
import logging
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cache, cached_property, partial
from pathlib import Path
from typing import Any

from lrl_agents._runtime.devices import CPU, device_name
from lrl_agents._support.specs import parse_agent
from lrl_agents.errors import InputError
from lrl_agents.experiments.sweeps.grid import SEED, Grid, has_seed, starts_at_random
from lrl_agents.experiments.sweeps.lineups import Lineup
from lrl_agents.experiments.sweeps.options import RunOptions, read_if_saved
from lrl_agents.experiments.sweeps.parcels import Parcel, digests, packed
from lrl_agents.games.base import Game
from lrl_agents.games.catalog import is_named_game, named_game
from lrl_agents.interop.loading import load_game, names_a_file
from lrl_agents.interop.openspiel.names import is_fixed_by_name, openspiel_game
from lrl_agents.interop.openspiel.size import TooLargeError
from lrl_agents.learners.registry import BUILT_IN, LEARNERS
from lrl_agents.play.seats import label_of
from lrl_agents.storage.packing import PackedGame, pack_game
from lrl_agents.storage.run_files import digest_of, versions

logger = logging.getLogger(__name__)

RESULTS_SINCE, ROUTING_RESULTS_SINCE = "0.2.0", "0.3.0"
"""The last version that changed a cell's numbers. Cells from then on are used again."""


@dataclass(frozen=True, eq=False)
class Cell:
    game_number: int
    """Its game's place in the grid. The cells of all seeds share it, and so share a plot."""
    game_title: str
    game_label: str | None
    game_name: str
    game: str | PackedGame | Game
    lineup: Lineup
    """Its agents as texts, before the seed is filled in."""
    specs: tuple[str, ...]
    agents: tuple[Any, ...]
    seed: int | None
    rounds: int
    alternate: bool
    until: float | None
    options: RunOptions
    add_recall: bool
    max_nodes: int | None
    version: str | None
    learners: tuple[tuple[str, Parcel], ...] = ()
    """What a worker must register."""
    returns_run: bool = False

    @property
    def start_seed(self) -> int | None:
        return self.seed if starts_at_random(self.options) else None

    @cached_property
    def key(self) -> str:
        """For a portable cell, a digest of all that decides the result, files' content included."""
        game = self.game
        source = (
            game.facts["fingerprint"] if isinstance(game, PackedGame) else versions()["open_spiel"]
        )
        agents = digests([*self.agents, *(parcel for _, parcel in self.learners)])
        # Devices differ in speed and in rounding, but a machine's GPUs are taken to be alike.
        device = device_name(self.options.get("device", CPU)).rstrip(":0123456789")
        place = {"threads": None, "device": None if device == CPU else device}
        others = digests(self.options | {"seed": self.start_seed} | place)
        track = others.pop("track")
        others["measures"] = {name: digest for name, digest in track.items() if digest} or None
        options = [self.rounds, self.alternate, self.until, sorted(track), self.add_recall]
        # An option at its default adds nothing, so cells from before it existed keep their keys.
        options += sorted(each for each in others.items() if each[1] not in (None, "own"))
        recipe = isinstance(game, PackedGame) and game.facts["recipe"]
        is_routing = recipe and recipe.get("builder") == "routing"
        since = ROUTING_RESULTS_SINCE if is_routing else RESULTS_SINCE
        return digest_of([since, self.game_name, source, self.specs, agents, options])[:16]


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
        raise InputError(f"{packed.facts['name']} is Python code, which cannot be sent to workers.")
    if isinstance(game, str):
        return game, packed
    # Games built in Python often share their default name.
    return f"{compiled.name} [{compiled.fingerprint[:6]}]", packed


def _seeded(text: Any, seed: int | None) -> Any:
    return text.replace(SEED, str(seed)) if isinstance(text, str) else text


def all_cells(grid: Grid, find_game: Callable[[Any], tuple[str, Any]]) -> Iterator[Cell]:
    """In the order of the grid. `find_game` gives an entry's name, and the game for its cells."""
    read_spec = cache(partial(read_if_saved, base=grid.base))
    for number, (entry, label) in enumerate(grid.games, 1):
        games: dict[int | None, tuple[str, Any]] = {}
        for lineup, alternate, rounds in itertools.product(
            grid.lineups, grid.alternate, grid.rounds
        ):
            for seed in grid.seeds_for(entry, *lineup.agents):
                game_seed = seed if has_seed(entry) else None
                if game_seed not in games:
                    games[game_seed] = find_game(_seeded(entry, seed))
                name, game = games[game_seed]
                agents = [_seeded(agent, seed) for agent in lineup.agents]
                yield Cell(
                    game_number=number,
                    game_title=entry if isinstance(entry, str) else name,
                    game_label=label,
                    game_name=name,
                    game=game,
                    lineup=lineup._replace(agents=tuple(map(label_of, lineup.agents))),
                    specs=tuple(map(label_of, agents)),
                    agents=tuple(read_spec(x) if isinstance(x, str) else x for x in agents),
                    seed=seed,
                    rounds=rounds,
                    alternate=alternate,
                    until=grid.until,
                    options=grid.options,
                    add_recall=grid.add_recall,
                    max_nodes=grid.max_nodes,
                    version=versions()["lrl-agents"],
                )


def portable_cells(grid: Grid) -> Iterator[Cell]:
    """`all_cells`, with the user's games, files and code packed for another process."""
    parcels: dict[int, Parcel] = {}
    options = packed(grid.options, parcels)
    for cell in all_cells(grid, partial(_portable_game, grid)):
        names = dict.fromkeys(parse_agent(x).name for x in cell.agents if isinstance(x, str))
        own = {name: LEARNERS[name] for name in names if name in LEARNERS and name not in BUILT_IN}
        learners = tuple(packed(own, parcels).items())
        yield replace(cell, agents=packed(cell.agents, parcels), learners=learners, options=options)


def warn_of_unused_seeds(grid: Grid, cells: list[Cell]) -> None:
    if grid.seeds and (unseeded := sum(cell.seed is None for cell in cells)):
        logger.warning(
            'Runs are deterministic, so without start="random", or %s in its game or agents, a '
            "cell runs once and has no seed. That goes for %d of the %d cells.",
            *(SEED, unseeded, len(cells)),
        )


def cells_of(grid: Grid) -> list[Cell]:
    """A sweep's cells in order, each once."""
    distinct: dict[str, Cell] = {}
    for cell in portable_cells(grid):
        distinct.setdefault(cell.key, cell)
    warn_of_unused_seeds(grid, cells := list(distinct.values()))
    return cells
