"""`Solver`: a run behind the methods of OpenSpiel's CFR solvers."""

from collections.abc import Callable, Sequence
from typing import Any

from lrl_agents._runtime.devices import CPU
from lrl_agents.adapters.copies import CopiedWhole
from lrl_agents.errors import InputError, flag
from lrl_agents.interop.kept_games import kept_game
from lrl_agents.interop.loading import GameLike
from lrl_agents.interop.openspiel.policy import TreeplexPolicy
from lrl_agents.learners.trigger_oftrl import gaps_learned
from lrl_agents.play.run import DEFAULT_AGENT, Run
from lrl_agents.play.seats import AgentLike
from lrl_agents.play.starts import StartLike


def _spec(agents: Any, settings: dict[str, Any]) -> Any:
    """`agents`, with the keywords of OpenSpiel's solvers as the keys of its spec."""
    if (plus := settings.pop("regret_matching_plus", None)) is not None:
        if agents not in (None, "cfr", "cfr+"):
            raise InputError(
                "regret_matching_plus chooses between cfr and cfr+. Give no other spec."
            )
        agents, settings["negative"] = agents or "cfr", int(not flag("regret_matching_plus", plus))
    if (linear := settings.pop("linear_averaging", None)) is not None:
        settings["average"] = int(flag("linear_averaging", linear))
    keys = [f"{key}={value}" for key, value in settings.items()]
    agents = DEFAULT_AGENT if agents is None else agents
    if not keys:
        return agents
    if not isinstance(agents, str):
        raise InputError(f"Settings such as {keys[0]} go with one spec, such as 'dcfr'.")
    return f"{agents}{',' if ':' in agents else ':'}{','.join(keys)}"


class Solver(CopiedWhole):
    """Stands in for OpenSpiel's CFR solvers, and like them updates the players in turn by default.

    It takes their keywords `alternating_updates`, `linear_averaging` and `regret_matching_plus`.
    Any other, such as DCFR's `alpha`, is a key of the spec. The default is LRL-OFTRL, or with
    `regret_matching_plus` CFR. trigger-oftrl needs joint play, so its players update together.
    """

    def __init__(
        self,
        game: GameLike,
        agents: AgentLike | Sequence[AgentLike] | None = None,
        *,
        alternate: bool | None = None,
        start: StartLike = None,
        seed: int | None = None,
        threads: int | None = None,
        device: str = CPU,
        **settings: Any,
    ) -> None:
        named = {
            "alternate": alternate,
            "alternating_updates": settings.pop("alternating_updates", None),
        }
        asked = [flag(name, value) for name, value in named.items() if value is not None]
        options: dict[str, Any] = {
            "start": start,
            "seed": seed,
            "threads": threads,
            "device": device,
        }
        agents = _spec(agents, settings)
        run = Run(kept_game(game, threads), agents, alternate=all(asked), **options)
        if not asked and any(map(gaps_learned, run.learners)):
            run = Run(run.game, agents, **options)
        self.run = run
        """The run underneath, with its measures and its history."""
        self._latest: dict[str, tuple[int, TreeplexPolicy]] = {}

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_latest": {}}

    def evaluate_and_update_policy(self) -> None:
        """Play one round."""
        self.run.advance(1)

    def _snapshot(self, take: Callable[[], TreeplexPolicy]) -> TreeplexPolicy:
        """Callers ask at every move, and OpenSpiel's C++ classes keep no reference of their own."""
        name, rounds = take.__name__, self.run.rounds
        if name not in self._latest or self._latest[name][0] != rounds:
            self._latest[name] = rounds, take()
        return self._latest[name][1]

    def current_policy(self) -> TreeplexPolicy:
        """A snapshot of what the next round will play."""
        return self._snapshot(self.run.current_policy)

    def average_policy(self) -> TreeplexPolicy:
        """A snapshot of the average strategies."""
        return self._snapshot(self.run.average_policy)

    def evaluated_policy(self) -> Any:
        return self.run.evaluated_policy()

    def tabular_current_policy(self) -> Any:
        """`current_policy` as a `pyspiel.TabularPolicy`."""
        return self.current_policy().to_pyspiel()

    def tabular_average_policy(self) -> Any:
        """`average_policy` as a `pyspiel.TabularPolicy`."""
        return self.average_policy().to_pyspiel()
