"""`match`: agents against each other, in every seating."""

import itertools
import logging
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import asdict, dataclass, field
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np

from lrl_agents._support.arrays import Floats
from lrl_agents._support.files import PathLike
from lrl_agents._support.text import csv_bytes
from lrl_agents.errors import InputError, cause_of, flag, hand_over, whole_number
from lrl_agents.experiments.plots.figures import new_figure, plot_text, png_bytes
from lrl_agents.experiments.plots.fonts import with_fonts
from lrl_agents.experiments.plots.heat_map import MOST_LABELLED, heat_map
from lrl_agents.games.base import Game
from lrl_agents.interop.loading import GameLike, load_game
from lrl_agents.learners.fixed import FixedStrategy
from lrl_agents.play.policies import one_or_each
from lrl_agents.play.run import DEFAULT_ROUNDS, Run
from lrl_agents.play.seat_facts import settings_of
from lrl_agents.play.seats import AgentLike, Seating, by_seat, distinct_labels, titled
from lrl_agents.storage.folder import Folder, open_folder

if TYPE_CHECKING:
    from matplotlib.figure import Figure

logger = logging.getLogger(__name__)

MAX_SEATINGS = 4096
Entrants = Sequence[Any] | Mapping[str, Any]
"""Each plays every seat, or is a list with one for each."""
MODES = {"learning": "while learning", "frozen": "frozen after self-play"}


@dataclass(frozen=True, eq=False)
class Pairing:
    agents: tuple[str, ...]
    """By seat."""
    payoffs: Floats
    """Exact expected payoffs, per round."""
    regret: Floats
    """While learning, the regret over all rounds. Frozen, the gain from a best response."""


@dataclass(frozen=True)
class Match:
    """`learning[seating]` and `frozen[seating]`, where a seating is a tuple of agents' names."""

    game: Game
    agents: tuple[str, ...]
    rounds: int
    titles: dict[str, str]
    """Each agent's name, with the step size that ran."""
    learning: dict[tuple[str, ...], Pairing] = field(default_factory=dict)
    frozen: dict[tuple[str, ...], Pairing] = field(default_factory=dict)
    failures: dict[tuple[str, ...], Exception] = field(default_factory=dict)
    """The seatings that failed. Where that is an agent's self-play, it has no frozen policy."""

    def summary(self) -> dict[str, Any]:
        results = {mode: [asdict(each) for each in getattr(self, mode).values()] for mode in MODES}
        results["failures"] = [
            {"agents": seating, "error": cause_of(error)}
            for seating, error in self.failures.items()
        ]
        return {
            "game": self.game.name,
            "agents": self.agents,
            "titles": self.titles,
            "rounds": self.rounds,
            **results,
        }

    def rows(self) -> list[dict[str, Any]]:
        """A flat row for each mode and seating."""
        return [
            {"mode": mode}
            | {f"agent_{i}": agent for i, agent in enumerate(pairing.agents)}
            | {f"payoff_{i}": payoff for i, payoff in enumerate(pairing.payoffs.tolist())}
            | {f"regret_{i}": regret for i, regret in enumerate(pairing.regret.tolist())}
            | {f"title_{i}": self.titles[agent] for i, agent in enumerate(pairing.agents)}
            for mode in MODES
            for pairing in getattr(self, mode).values()
        ]

    def plot(self) -> "Figure":
        """A heat map of payoffs for each seat and mode. Rows are the agent in that seat."""
        others = list(itertools.product(self.agents, repeat=self.game.num_players - 1))
        shown = min(len(others), MOST_LABELLED)
        panel = 2.6 + 0.75 * shown, 2.0 + 0.45 * len(self.agents)
        figure, grid = new_figure(self.game.name, self.game.num_players, len(MODES), panel)
        for seat, row in enumerate(grid):
            for axes, (mode, meaning) in zip(row, MODES.items(), strict=True):
                own = {key: each.payoffs[seat] for key, each in getattr(self, mode).items()}
                payoffs = [
                    [own.get((*rest[:seat], agent, *rest[seat:]), np.nan) for rest in others]
                    for agent in self.agents
                ]
                columns = [tuple(map(self.titles.__getitem__, rest)) for rest in others]
                heat_map(axes, np.array(payoffs), [*self.titles.values()], columns)
                axes.set_xlabel("Against, in seat order")
                title = f"Payoff of {self.game.player_names[seat]}, {meaning}"
                axes.set_title(plot_text(title, 50), fontsize="medium")
        return with_fonts(figure)

    def write(self, folder: Folder) -> None:
        folder.write("match", {"match.csv": csv_bytes(self.rows())})
        folder.write("match", {"match.png": png_bytes(self.plot())})

    def save(self, directory: PathLike, *, overwrite: bool = False) -> None:
        """Write `match.csv` and `match.png`."""
        with open_folder(directory, overwrite) as folder:
            self.write(folder)


def _pairing(seating: tuple[str, ...], run: Run) -> Pairing:
    payoffs = run.mean_payoff
    assert payoffs is not None
    return Pairing(seating, payoffs, run.regret)


def by_name(agents: Any) -> dict[str, Any]:
    """From a dict, or from a list, whose entries are then named by their labels."""
    if isinstance(agents, list | tuple) and agents:
        return distinct_labels(agents)
    if not (isinstance(agents, Mapping) and agents):
        raise InputError("Give a list of at least one agent, or a dict of them by name.")
    if len(named := {str(name): each for name, each in agents.items()}) < len(agents):
        raise InputError(f"Two of these names read the same: {list(agents)}.")
    return named


def checked_seatings(names: Collection[str], players: int, most: int) -> list[tuple[str, ...]]:
    if len(names) ** players > most:
        raise InputError(
            f"{len(names)} agents in {players} seats make more than {most} seatings. "
            "Give fewer agents, or play only the seatings that you need."
        )
    return list(itertools.product(names, repeat=players))


class MatchPlan:
    """A match whose arguments have been checked. `play` fills in `result`, seating by seating."""

    def __init__(self, game: GameLike, agents: Entrants, rounds: int, alternate: bool) -> None:
        rounds, self._alternate = whole_number("rounds", rounds, 1), flag("alternate", alternate)
        self._game = game = load_game(game)
        self._named = named = {
            label: by_seat(game, one_or_each(agent, game.num_players))
            for label, agent in by_name(agents).items()
        }
        self.seatings = checked_seatings(named, game.num_players, MAX_SEATINGS)
        if Run(game, "uniform").values is None:
            raise InputError(f"match needs payoffs, and {game.name} supplies only gradients.")
        self._seating = Seating(game)
        seats = {label: self._seating.seats(listed) for label, listed in named.items()}
        firsts = {label: each[0] for label, each in seats.items()}
        titles = {
            label: label.replace(seat.label, titled(seat.label, settings_of(seat.learner)), 1)
            for label, seat in firsts.items()
        }
        self._responds = {x: [seat.learner.responds for seat in each] for x, each in seats.items()}
        self._frozen: dict[str, list[AgentLike]] = {
            label: listed for label, listed in named.items() if all(self._responds[label])
        }
        self.result = Match(game, tuple(named), rounds, titles)

    def _play(self, seating: tuple[str, ...], on_progress: Callable[[Run], object] | None) -> None:
        seats = [
            self._seating.seat(self._named[label][seat], seat) for seat, label in enumerate(seating)
        ]
        run = Run(self._game, seats, alternate=self._alternate)
        run.advance(self.result.rounds, on_progress=on_progress)
        self.result.learning[seating] = _pairing(seating, run)
        if len(set(seating)) == 1:
            self._frozen[seating[0]] = [
                "best-response" if responds else partial(FixedStrategy, strategy=average)
                for responds, average in zip(self._responds[seating[0]], run.points(), strict=True)
            ]

    def _play_frozen(self, seating: tuple[str, ...]) -> None:
        if self._frozen.keys() >= set(seating):
            fixed = [self._frozen[label][seat] for seat, label in enumerate(seating)]
            self.result.frozen[seating] = _pairing(seating, Run(self._game, fixed).advance(1))

    def play(self, on_progress: Callable[[Run], object] | None = None) -> None:
        """A seating that fails does not stop the others."""
        # Self-play comes first, since it gives the policies that the other seatings freeze.
        in_order = sorted(self.seatings, key=lambda seating: len(set(seating)) > 1)
        try:
            for seating in in_order:
                try:
                    self._play(seating, on_progress)
                    self._play_frozen(seating)
                except Exception as error:
                    self.result.failures[seating] = error
                    logger.warning("%s failed: %s", " vs ".join(seating), cause_of(error))
        finally:
            for pairings in (self.result.learning, self.result.frozen):
                for seating in filter(pairings.__contains__, self.seatings):
                    pairings[seating] = pairings.pop(seating)


def match(
    game: GameLike,
    agents: Entrants,
    rounds: int = DEFAULT_ROUNDS,
    *,
    alternate: bool = False,
    on_progress: Callable[[Run], object] | None = None,
) -> Match:
    """Play every seating twice: learning together, and with average policies from self-play.

    `best-response` is never frozen: it responds to whatever it faces.

    A seating that fails is logged and listed in `failures`. If all do, or after Ctrl-C, the
    exception's attribute `match` has the seatings that were finished.
    """
    plan = MatchPlan(game, agents, rounds, alternate)
    try:
        plan.play(on_progress)
        if not plan.result.learning:
            raise next(iter(plan.result.failures.values()))
    except BaseException as error:
        hand_over(error, "match", plan.result)
        raise
    return plan.result
