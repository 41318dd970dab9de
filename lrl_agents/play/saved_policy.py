"""The `saved:path=DIR` agent: a saved run's strategies, played without learning."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

from lrl_agents._support.arrays import Floats
from lrl_agents._support.specs import parse_agent
from lrl_agents.errors import InputError, unknown_name
from lrl_agents.games.base import Game
from lrl_agents.games.finite import FiniteGame
from lrl_agents.learners.base import BoundLearner
from lrl_agents.learners.fixed import FIXED_POLICY, FIXED_STRATEGY, FixedBehavior, FixedStrategy
from lrl_agents.play.archive import stored_profile
from lrl_agents.storage.packing import require_same_game
from lrl_agents.storage.saved_run import read_policies

POLICIES = ("average", "current")


@dataclass(frozen=True, eq=False)
class SavedPolicy:
    """Plain data, so that a sweep can send it to a worker that cannot see the run's files."""

    label: str
    checksum: str
    game_facts: Mapping[str, Any]
    declared: Floats
    """Action probabilities in a finite game, and the strategies themselves in any other."""

    @classmethod
    def from_spec(cls, text: str, base: Path = Path()) -> Self:
        """Read the run that `saved:path=DIR` names. A relative path starts at `base`."""
        spec = parse_agent(text)
        spec.check_keys(("path", "policy"))
        if "path" not in spec.settings:
            raise InputError("The saved agent needs a run's directory, as in saved:path=runs/kuhn.")
        which = spec.settings.get("policy", "average")
        if which not in POLICIES:
            raise unknown_name("policy", which, POLICIES)
        return cls.read(base / Path(spec.settings["path"]).expanduser(), which, text.strip())

    @classmethod
    def read(cls, directory: Path, which: str, label: str) -> Self:
        manifest, policies = read_policies(directory)
        learns = {facts["name"] for facts in manifest["agents"]} - {FIXED_POLICY, FIXED_STRATEGY}
        if learns and not manifest["results"]["rounds"]:
            raise InputError(
                f"The run in {directory} was saved before its first round, so it has "
                "learned nothing. Train it first, with lrl resume (run.advance in Python)."
            )
        return cls(label, manifest["checksum"], manifest["game"], policies[which])

    def learner(self, game: Game, player: int) -> BoundLearner:
        require_same_game(self.game_facts, game)
        own = game.split(stored_profile(game, self.declared))[player]
        if isinstance(game, FiniteGame):
            return FixedBehavior(game.treeplexes[player], own)
        return FixedStrategy(game.strategy_sets[player], own)
