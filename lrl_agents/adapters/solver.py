"""`Solver`: a run behind the methods of OpenSpiel's `CFRSolver`."""

from collections.abc import Sequence
from typing import Any

from lrl_agents._runtime.devices import CPU
from lrl_agents.adapters.copies import CopiedWhole
from lrl_agents.interop.loading import GameLike
from lrl_agents.interop.openspiel.policy import TreeplexPolicy
from lrl_agents.play.run import DEFAULT_AGENT, Run
from lrl_agents.play.seats import AgentLike
from lrl_agents.play.starts import StartLike


class Solver(CopiedWhole):
    """Stands in for `CFRSolver`, and like it updates the players in turn by default."""

    def __init__(
        self,
        game: GameLike,
        agents: AgentLike | Sequence[AgentLike] = DEFAULT_AGENT,
        *,
        alternate: bool = True,
        start: StartLike = None,
        seed: int | None = None,
        threads: int | None = None,
        device: str = CPU,
    ) -> None:
        self.run = Run(
            game,
            agents,
            alternate=alternate,
            start=start,
            seed=seed,
            threads=threads,
            device=device,
        )
        """The run underneath, with its measures and its history."""

    def evaluate_and_update_policy(self) -> None:
        """Play one round."""
        self.run.advance(1)

    def current_policy(self) -> TreeplexPolicy:
        """A snapshot of what the next round will play."""
        return self.run.current_policy()

    def average_policy(self) -> TreeplexPolicy:
        """A snapshot of the average strategies."""
        return self.run.average_policy()

    def evaluated_policy(self) -> Any:
        return self.run.evaluated_policy()

    def tabular_average_policy(self) -> Any:
        """The average as a `pyspiel.TabularPolicy`, for OpenSpiel's C++ algorithms."""
        return self.average_policy().to_pyspiel()
