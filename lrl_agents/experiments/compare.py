"""`compare`: several agents on one game, each in self-play."""

import os
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from lrl_agents._support.files import new_directory
from lrl_agents._support.text import write_csv
from lrl_agents.errors import unknown_name, whole_number
from lrl_agents.experiments.plots.figures import Curve, plot_measures
from lrl_agents.games.base import Game
from lrl_agents.games.finite import FiniteGame
from lrl_agents.interop.loading import GameLike, load_game
from lrl_agents.learners.cfr import CFR
from lrl_agents.play.run import DEFAULT_ROUNDS, Run
from lrl_agents.play.seats import AgentLike, distinct_labels

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_AXES = ("rounds", "seconds")
_ALTERNATING = " (alternating)"


@dataclass(frozen=True)
class Comparison:
    game: Game
    runs: dict[str, Run]
    """By agent. A run with alternating updates has " (alternating)" after its name."""

    def rows(self) -> list[dict[str, Any]]:
        """Each run's `summary`, with its name under `agent`."""
        return [{"agent": name, **run.summary()} for name, run in self.runs.items()]

    def plot(self, against: str = "rounds") -> "Figure":
        """Regret, CCE gap and both NashConvs, against "rounds" or "seconds"."""
        if against not in _AXES:
            raise unknown_name("axis", against, _AXES)
        agents = list(dict.fromkeys(name.removesuffix(_ALTERNATING) for name in self.runs))
        curves = []
        for name, run in self.runs.items():
            color = f"C{agents.index(name.removesuffix(_ALTERNATING))}"
            if run.rounds:
                style = {"color": color, "linestyle": "--" if run.alternate else "-"}
                curves.append(Curve(name, run.history, style))
        return plot_measures(self.game.name, curves, not self.game.multilinear, against)

    def save(self, directory: str | os.PathLike[str], *, overwrite: bool = False) -> None:
        """Write `history.csv`, `by_rounds.png` and `by_seconds.png`."""
        folder = new_directory(directory, overwrite)
        write_csv(
            folder / "history.csv",
            (
                {"agent": name, **row}
                for name, run in self.runs.items()
                for row in run.history.rows()
            ),
        )
        for against in _AXES:
            self.plot(against).savefig(folder / f"by_{against}.png")


def default_field(game: Game) -> list[str]:
    if not isinstance(game, FiniteGame):
        return ["lrl-oftrl", "ogda"]
    return ["lrl-oftrl", "omwu", "cfr+", "dcfr", "pcfr+"]


def set_up_comparison(
    game: GameLike, agents: Sequence[AgentLike] | None = None, *, alternate: bool | None = None
) -> Comparison:
    """All the runs at round 0, so that a bad agent is found before any work."""
    compiled = load_game(game)
    runs = {}
    for label, agent in distinct_labels(
        default_field(compiled) if agents is None else agents
    ).items():
        run = Run(compiled, agent, alternate=bool(alternate))
        runs[label + _ALTERNATING if alternate else label] = run
        usually_alternates = compiled.is_two_player_constant_sum and isinstance(
            run.learners[0], CFR
        )
        if alternate is None and usually_alternates:
            runs[label + _ALTERNATING] = Run(compiled, agent, alternate=True)
    return Comparison(compiled, runs)


def compare(
    game: GameLike,
    agents: Sequence[AgentLike] | None = None,
    rounds: int = DEFAULT_ROUNDS,
    *,
    alternate: bool | None = None,
    on_progress: Callable[[Run], object] | None = None,
) -> Comparison:
    """Train each agent against itself for `rounds` rounds.

    Updates are simultaneous. In a two-player constant-sum game the CFR agents also run with
    alternation, as they usually do. `alternate=True` or `False` gives all agents just that mode.
    """
    whole_number("rounds", rounds, 1)
    comparison = set_up_comparison(game, agents, alternate=alternate)
    for run in comparison.runs.values():
        run.advance(rounds, on_progress=on_progress)
    return comparison
