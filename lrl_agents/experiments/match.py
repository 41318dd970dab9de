"""`match`: agents against each other, in every seating."""

import itertools
import os
from collections.abc import Callable, Sequence
from dataclasses import asdict, dataclass
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np

from lrl_agents._support.arrays import Floats
from lrl_agents._support.files import new_directory
from lrl_agents._support.text import write_csv
from lrl_agents.errors import InputError, whole_number
from lrl_agents.experiments.plots.figures import new_figure, plot_text
from lrl_agents.games.base import Game
from lrl_agents.interop.loading import GameLike, load_game
from lrl_agents.learners.fixed import FixedStrategy
from lrl_agents.play.run import DEFAULT_ROUNDS, Run
from lrl_agents.play.seats import AgentLike, Seating, distinct_labels

if TYPE_CHECKING:
    from matplotlib.figure import Figure

MAX_SEATINGS = 4096
MODES = {"learning": "while learning", "frozen": "frozen after self-play"}
_MOST_LABELLED_COLUMNS = 27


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
    learning: dict[tuple[str, ...], Pairing]
    frozen: dict[tuple[str, ...], Pairing]

    def summary(self) -> dict[str, Any]:
        results = {mode: [asdict(each) for each in getattr(self, mode).values()] for mode in MODES}
        return {"game": self.game.name, "agents": self.agents, "rounds": self.rounds, **results}

    def rows(self) -> list[dict[str, Any]]:
        """A flat row for each mode and seating."""
        return [
            {"mode": mode}
            | {f"agent_{i}": agent for i, agent in enumerate(pairing.agents)}
            | {f"payoff_{i}": payoff for i, payoff in enumerate(pairing.payoffs.tolist())}
            | {f"regret_{i}": regret for i, regret in enumerate(pairing.regret.tolist())}
            for mode in MODES
            for pairing in getattr(self, mode).values()
        ]

    def plot(self) -> "Figure":
        """A heat map of payoffs for each seat and mode. Rows are the agent in that seat."""
        others = list(itertools.product(self.agents, repeat=self.game.num_players - 1))
        shown = min(len(others), _MOST_LABELLED_COLUMNS)
        panel = 2.6 + 0.75 * shown, 2.0 + 0.45 * len(self.agents)
        figure, grid = new_figure(self.game.name, self.game.num_players, len(MODES), panel)
        for seat, row in enumerate(grid):
            for axes, (mode, meaning) in zip(row, MODES.items(), strict=True):
                pairings = getattr(self, mode)
                payoffs = [
                    [pairings[(*rest[:seat], agent, *rest[seat:])].payoffs[seat] for rest in others]
                    for agent in self.agents
                ]
                _heat_map(axes, np.array(payoffs), self.agents, others)
                title = f"Payoff of {self.game.player_names[seat]}, {meaning}"
                axes.set_title(plot_text(title, 50), fontsize="medium")
        return figure

    def save(self, directory: str | os.PathLike[str], *, overwrite: bool = False) -> None:
        """Write `match.csv` and `match.png`."""
        folder = new_directory(directory, overwrite)
        write_csv(folder / "match.csv", self.rows())
        self.plot().savefig(folder / "match.png")


def _heat_map(
    axes: Any, payoffs: Floats, agents: Sequence[str], others: Sequence[tuple[str, ...]]
) -> None:
    image = axes.imshow(payoffs, cmap="viridis", aspect="auto")
    axes.set_yticks(range(len(agents)), [plot_text(agent, 22) for agent in agents])
    axes.set_xlabel("Against, in seat order")
    if len(others) > _MOST_LABELLED_COLUMNS:
        axes.set_xticks([])
        axes.figure.colorbar(image, ax=axes)
        return
    names = [plot_text(", ".join(rest), 24) for rest in others]
    axes.set_xticks(range(len(others)), names, rotation=30, ha="right")
    for (row, column), payoff in np.ndenumerate(payoffs):
        color = "black" if image.norm(payoff) > 0.55 else "white"
        axes.text(column, row, f"{payoff:.4g}", ha="center", va="center", color=color, size="small")


def _pairing(seating: tuple[str, ...], run: Run) -> Pairing:
    payoffs = run.mean_payoff
    if payoffs is None:
        raise InputError(f"match needs payoffs, and {run.game.name} supplies only gradients.")
    return Pairing(seating, payoffs, run.regret)


def match(
    game: GameLike,
    agents: Sequence[AgentLike],
    rounds: int = DEFAULT_ROUNDS,
    *,
    alternate: bool = False,
    on_progress: Callable[[Run], object] | None = None,
) -> Match:
    """Play every seating twice: learning together, and with average policies from self-play.

    `best-response` is never frozen: it responds to whatever it faces.
    """
    rounds = whole_number("rounds", rounds, 1)
    compiled = load_game(game)
    named = distinct_labels(agents)
    if len(named) ** compiled.num_players > MAX_SEATINGS:
        raise InputError(
            f"{len(named)} agents in {compiled.num_players} seats make more than {MAX_SEATINGS} "
            "seatings. Give fewer agents, or train the seatings that you need."
        )
    seating_plan = Seating(compiled)
    responders = {
        label for label, agent in named.items() if seating_plan.seats(agent)[0].learner.responds
    }

    seatings = list(itertools.product(named, repeat=compiled.num_players))
    learning, frozen_agents = {}, {}
    for seating in seatings:
        seats = [seating_plan.seat(named[label], seat) for seat, label in enumerate(seating)]
        run = Run(compiled, seats, alternate=alternate).advance(rounds, on_progress=on_progress)
        learning[seating] = _pairing(seating, run)
        if len(set(seating)) == 1:
            frozen_agents[seating[0]] = [
                named[seating[0]]
                if seating[0] in responders
                else partial(FixedStrategy, strategy=x)
                for x in run.average_strategies()
            ]
    frozen = {}
    for seating in seatings:
        fixed = [frozen_agents[label][seat] for seat, label in enumerate(seating)]
        frozen[seating] = _pairing(seating, Run(compiled, fixed).advance(1))
    return Match(compiled, tuple(named), rounds, learning, frozen)
