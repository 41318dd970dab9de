"""`compare`: several agents on one game, each in self-play."""

import logging
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

from lrl_agents._support.files import PathLike
from lrl_agents._support.text import csv_bytes
from lrl_agents.errors import cause_of, hand_over, unknown_name, whole_number
from lrl_agents.experiments.plots.figures import Curve, plot_measures, png_bytes
from lrl_agents.games.base import Game
from lrl_agents.games.finite import FiniteGame
from lrl_agents.interop.loading import GameLike, load_game
from lrl_agents.learners.cfr import CFR
from lrl_agents.learners.lrl_oftrl.auto_step import AutoStep
from lrl_agents.play.run import DEFAULT_ROUNDS, Run
from lrl_agents.play.seats import AgentLike, distinct_labels
from lrl_agents.storage.folder import Folder, open_folder

if TYPE_CHECKING:
    from matplotlib.figure import Figure

logger = logging.getLogger(__name__)

_JOB = "comparison"
_AXES = ("rounds", "seconds")
_ALTERNATING = " (alternating)"


@dataclass(frozen=True)
class Comparison:
    game: Game
    runs: dict[str, Run]
    """By agent. A run with alternating updates has " (alternating)" after its name."""
    failures: dict[str, Exception] = field(default_factory=dict)
    """By agent, what stopped its run early. The run has the rounds that it finished."""

    def play(self, rounds: int, on_progress: Callable[[Run], object] | None = None) -> None:
        """Advance each run by `rounds`. One that fails does not stop the others."""
        for name, run in self.runs.items():
            try:
                run.advance(rounds, on_progress=on_progress)
            except Exception as error:
                self.failures[name] = error
                logger.warning("%s failed: %s", name, cause_of(error))

    def title(self, name: str) -> str:
        """A run's name, with the step size that ran."""
        run = self.runs[name]
        return name.replace(run.agents[0], run.titles[0], 1)

    def rows(self) -> list[dict[str, Any]]:
        """Each run's `summary`, with its name under `agent`, and its `error` or None."""
        errors = {name: cause_of(error) for name, error in self.failures.items()}
        return [
            {"agent": name, **run.summary(), "error": errors.get(name)}
            for name, run in self.runs.items()
        ]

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
                label = self.title(name) + " (failed)" * (name in self.failures)
                curves.append(Curve(label, run.history, style))
        return plot_measures(self.game.name, curves, not self.game.multilinear, against)

    def write(self, folder: Folder) -> None:
        rows = [
            {"agent": name, **row, "eta": eta}
            for name, run in self.runs.items()
            for eta in [run.settings[0].get("eta")]
            for row in run.history.rows()
        ]
        folder.write(_JOB, {"history.csv": csv_bytes(rows)})
        folder.write(_JOB, {f"by_{axis}.png": png_bytes(self.plot(axis)) for axis in _AXES})

    def save(self, directory: PathLike, *, overwrite: bool = False) -> None:
        """Write `history.csv`, `by_rounds.png` and `by_seconds.png`."""
        with open_folder(directory, overwrite) as folder:
            self.write(folder)


def default_field(game: Game) -> list[str]:
    if not isinstance(game, FiniteGame):
        return ["lrl-oftrl", "ogda"]
    return ["lrl-oftrl", "omwu", "cfr+", "dcfr", "pcfr+", "pdcfr+"]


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
            getattr(run.learners[0], "rule", None), CFR | AutoStep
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

    Updates are simultaneous. In a two-player constant-sum game the CFR agents and the default
    LRL-OFTRL also run with alternation. `alternate=True` or `False` gives all just that mode.

    An agent that fails is logged and listed in `failures`. If all do, or after Ctrl-C, the
    exception's attribute `comparison` has what was played.
    """
    whole_number("rounds", rounds, 1)
    comparison = set_up_comparison(game, agents, alternate=alternate)
    try:
        comparison.play(rounds, on_progress)
        if len(comparison.failures) == len(comparison.runs):
            raise next(iter(comparison.failures.values()))
    except BaseException as error:
        hand_over(error, "comparison", comparison)
        raise
    return comparison
