"""A Gymnasium vector environment that plays all its episodes in compiled code."""

import warnings
from collections.abc import Sequence
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from gymnasium import spaces
from gymnasium.vector import AutoresetMode, VectorEnv
from gymnasium.vector.utils import batch_space

from lrl_agents._runtime import Routine, bind, chain
from lrl_agents._support.arrays import Floats
from lrl_agents._support.machine import require_memory
from lrl_agents.adapters.copies import CopiedWhole
from lrl_agents.episodes.vector import lockstep
from lrl_agents.episodes.vector.lockstep import ANY_SEAT, STREAMS, Draws, Episodes, Flags, Sizes
from lrl_agents.episodes.vector.opponents import Opponents
from lrl_agents.errors import InputError, unknown_name, whole_number
from lrl_agents.interop.loading import GameLike
from lrl_agents.referee.games import GameSource
from lrl_agents.referee.observations import Observation
from lrl_agents.referee.referee import FORFEITED, Referee, illegal_action
from lrl_agents.referee.sampling import seat_number
from lrl_agents.referee.tree_walk import tree_of
from lrl_envs.multi_agent import EPISODE_OVER

VECTOR_ID = "lrl_envs/Vector-v0"
Infos = dict[str, Any]


class _Routines(NamedTuple):
    judge: Routine
    move: Routine
    begin: Routine
    play_on: Routine
    settle: Routine
    observe: Routine


def _autoreset_mode(mode: AutoresetMode | str) -> AutoresetMode:
    try:
        return AutoresetMode(mode)
    except ValueError:
        names = [each.value for each in AutoresetMode]
        raise unknown_name("autoreset mode", str(mode), names) from None


class VectorGameEnv(CopiedWhole, VectorEnv):
    """`num_envs` copies of `SingleAgentEnv`, on the game's whole tree.

    An opponent is a spec, a run, a policy, a bot, an `Agent`, or a function of observations. A
    `Pool` draws one for each episode, and so does a list if there is only one seat to fill. With
    `player_id="random"`, each episode draws its seat, and a tuple has an opponent for every seat.
    """

    metadata = {  # noqa: RUF012
        "render_modes": ["ansi", "rgb_array"],
        "render_fps": 1,
        "autoreset_mode": AutoresetMode.NEXT_STEP,
    }

    def __init__(
        self,
        game: GameLike,
        opponents: Any = "uniform",
        num_envs: int = 1024,
        *,
        player_id: int | str = 0,
        illegal: str = "forfeit",
        recall: bool = True,
        autoreset_mode: AutoresetMode | str = AutoresetMode.NEXT_STEP,
        render_mode: str | None = None,
        max_nodes: int | None = None,
    ) -> None:
        self.num_envs = count = whole_number("num_envs", num_envs, 1)
        self.autoreset_mode = _autoreset_mode(autoreset_mode)
        self.metadata = self.metadata | {"autoreset_mode": self.autoreset_mode}
        if render_mode not in (None, *self.metadata["render_modes"]):
            raise unknown_name("render mode", str(render_mode), self.metadata["render_modes"])
        source = GameSource(game)
        self.render_mode, self.player_id = render_mode, player_id
        self._referee = Referee(source, illegal=illegal, recall=recall, render_mode=render_mode)
        if isinstance(player_id, str) and player_id != "random":
            raise InputError(f"player_id must be a seat's number or 'random', not {player_id!r}.")
        players = len(self._referee.players)
        self._seat = ANY_SEAT if player_id == "random" else seat_number(player_id, players)
        self._tree = tree = tree_of(source, recall, max_nodes)

        self._sizes = Sizes.of(tree, count)
        size, actions = tree.size, self._sizes.actions
        # Gymnasium's batched space holds four more arrays of the same shape.
        require_memory(
            f"A batch of {count:,} environments", count * (18 * size + 6 * actions + 120)
        )
        self.single_observation_space = self._referee.observer.space()
        self.single_action_space = spaces.Discrete(actions)
        self.observation_space = batch_space(self.single_observation_space, count)
        self.action_space = batch_space(self.single_action_space, count)
        self._vectors = np.zeros((count, size), np.float32)
        self._masks = np.zeros((count, actions), np.int8)
        self._episodes = Episodes.blank(count)
        self._opponents = Opponents(source.compiled, tree, self._episodes, self._seat)
        self._opponents.replace(opponents)
        self._all, self._live = np.ones(count, bool), False
        self._seeded_by: np.random.Generator | None = None

    @cached_property
    def _run(self) -> _Routines:
        shared = self._sizes, self._episodes.for_kernels()
        tree, lineups = self._tree, self._opponents.lineups
        draws = Draws(*np.zeros((len(Draws._fields), self.num_envs), np.int64))
        begin = bind(lockstep.begin, *shared, self._seat, lineups, draws)
        parts = [
            bind(lockstep.observe, *shared, tree, part, draws.place, self._vectors)
            for part in tree.parts()
        ]
        return _Routines(
            bind(lockstep.judge, *shared, tree),
            chain([bind(lockstep.move, *shared), begin]),
            begin,
            bind(lockstep.play_on, *shared, tree, lineups, draws),
            bind(lockstep.settle, *shared, tree, float(self.game.min_utility())),
            chain([*parts, bind(lockstep.mask, *shared, tree, self._masks)]),
        )

    def __getstate__(self) -> dict[str, Any]:
        """Machine code points into this one's arrays."""
        return {name: value for name, value in vars(self).items() if name != "_run"}

    @property
    def game(self) -> Any:
        """The `pyspiel.Game`."""
        return self._referee.game

    @property
    def opponents(self) -> Any:
        """A tuple in seat order, or a `Pool` of them. A learner's spec has become its `Agent`.

        Assign to it to replace them. Episodes in progress end against those that began them.
        """
        return self._opponents.seated()

    @opponents.setter
    def opponents(self, opponents: Any) -> None:
        self._opponents.replace(opponents)
        vars(self).pop("_run", None)

    @property
    def openspiel_states(self) -> list[Any]:
        """A new `pyspiel.State` for each environment, hidden information included."""
        self._require_episodes()
        return [self._tree.state(self.game, node) for node in self._episodes.node]

    def action_masks(self) -> Flags:
        """The masks, under the name that libraries with masked policies look for."""
        self._require_episodes()
        return self._masks.astype(bool)

    def _require_episodes(self) -> None:
        if not self._live:
            raise InputError(EPISODE_OVER)

    def _play_on(self) -> None:
        self._run.play_on()
        while self._opponents.answer():
            self._run.play_on()

    def _observations(self) -> Observation:
        self._run.observe()
        return {"observation": self._vectors.copy(), "action_mask": self._masks.copy()}

    def _infos(self, among: Flags) -> Infos:
        """Gymnasium puts beside each entry `name` the environments that have it, as `_name`."""
        episodes, infos = self._episodes, Infos()
        if self._seat == ANY_SEAT:
            infos |= {"player_id": episodes.seat.copy(), "_player_id": among.copy()}
        if self._opponents.is_pool:
            infos |= {"opponent": self._opponents.members(), "_opponent": among.copy()}
        if np.count_nonzero(offends := episodes.offends & among):
            infos |= {"illegal_action": offends, "_illegal_action": offends.copy()}
        return infos

    def _seed(self, seed: int | Sequence[int | None] | None, chosen: Flags) -> None:
        """One seed is not made `seed + i`, or the seeds 0 and 1 would share nearly all play."""
        streams = self._episodes.stream
        if isinstance(seed, Sequence | np.ndarray) and not isinstance(seed, str):
            if len(seed) != self.num_envs:
                raise InputError(f"{len(seed)} seeds were given for {self.num_envs} environments.")
            seeds = np.array([-1 if each is None else whole_number("seed", each) for each in seed])
            self._seed(None, chosen)
            chosen = chosen & (seeds >= 0)
            streams[chosen] = seeds[chosen]
        else:
            super().reset(seed=None if seed is None else whole_number("seed", seed))
            if self._seeded_by is not self.np_random:
                self._seeded_by = self.np_random
                streams[chosen] = self.np_random.integers(STREAMS, size=self.num_envs)[chosen]
        if seed is not None and chosen.all():
            self._opponents.start_afresh()

    def reset(
        self, *, seed: int | Sequence[int | None] | None = None, options: Infos | None = None
    ) -> tuple[Observation, Infos]:
        """Start new episodes, everywhere or where `options["reset_mask"]` is True."""
        chosen = np.asarray((options or {}).get("reset_mask", self._all))
        if chosen.shape != (self.num_envs,) or chosen.dtype != bool:
            raise InputError(f"reset_mask must be an array of {self.num_envs} booleans.")
        if not (self._live or chosen.all()):
            raise InputError("Reset all the environments before you reset some.")
        self._seed(seed, chosen)
        self._live, over = False, self._episodes.over
        self._opponents.abandon(chosen)
        still_over, over[:] = over & ~chosen, chosen
        self._run.begin()
        over[:] = still_over
        self._play_on()
        self._live = True
        return self._observations(), self._infos(chosen)

    def _judge(self, actions: Any) -> None:
        """Any error comes before anything has changed."""
        episodes, given = self._episodes, np.asarray(actions)
        if given.shape != (self.num_envs,) or given.dtype.kind not in "iu":
            raise InputError(
                f"The actions must be {self.num_envs} whole numbers, one for each environment, "
                f"not {given.dtype} of shape {given.shape}."
            )
        if self.autoreset_mode is AutoresetMode.DISABLED and episodes.over.any():
            raise InputError(
                f"Environment {episodes.over.argmax()} has ended its episode, and autoreset is "
                "disabled. Call reset(options={'reset_mask': terminations})."
            )
        episodes.action[:] = given
        self._run.judge()
        if not np.count_nonzero(episodes.illegal):
            return
        if not self._referee.forfeits:
            env, tree = episodes.illegal.argmax(), self._tree
            node = episodes.node[env]
            error = illegal_action(
                episodes.seat[env], given[env], tree.history(node), tree.legal(node)
            )
            raise InputError(f"In environment {env}: {error}")
        warnings.warn(FORFEITED, stacklevel=3)

    def step(self, actions: Any) -> tuple[Observation, Floats, Flags, Flags, Infos]:
        self._require_episodes()
        self._judge(actions)
        self._live = False  # An opponent that raises leaves the step half made.
        self._run.move()
        self._play_on()
        self._run.settle()
        self._opponents.end()
        rewards, over = self._episodes.reward.copy(), self._episodes.over.copy()
        if self.autoreset_mode is AutoresetMode.SAME_STEP and over.any():
            finals = self._finals(over)
            self._run.begin()
            self._play_on()
            infos = self._infos(self._all) | finals
        else:
            infos = self._infos(self._all)
        self._live = True
        return self._observations(), rewards, over, np.zeros(self.num_envs, bool), infos

    def _finals(self, over: Flags) -> Infos:
        ended, episodes = np.flatnonzero(over), self._episodes
        seen = self._tree.observations(episodes.node[ended], episodes.seat[ended])
        seen["action_mask"][:] = 0
        finals = np.full(self.num_envs, None)
        rows = zip(seen["observation"], seen["action_mask"], strict=True)
        finals[ended] = [{"observation": vector, "action_mask": mask} for vector, mask in rows]
        infos = {"final_obs": finals, "final_info": self._infos(over)}
        return infos | {f"_{name}": over.copy() for name in infos}

    def render(self) -> tuple[Any, ...]:
        """Each environment's whole state, as `SingleAgentEnv` renders it."""
        return tuple(map(self._referee.rendered, self.openspiel_states))


vector_env = VectorGameEnv
