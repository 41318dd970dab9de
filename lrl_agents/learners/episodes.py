"""Feeds any learner from episodes, in which a player sees only its own infosets and its return.

If an episode under the strategy `x` ends with the sequence `s` and the return `r`, the vector
with `r / x[s]` at `s` is an unbiased estimate of the utility. To lower its variance, each infoset
on the way adds `Q[a] / x[parent]` to all its actions and takes `Q[s] / x[s]` from the one played.
That is zero on average for any `Q`; here `Q` follows the returns that each action has led to.
"""

import math
import struct
from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

import numpy as np

from lrl_agents._runtime import NOT_FINITE, OK, Routine, bind, chain, kernel
from lrl_agents._support.arrays import Floats, Ints
from lrl_agents._support.specs import parse_agent
from lrl_agents._support.state import Arrays, State
from lrl_agents.errors import InputError, number_in, whole_number
from lrl_agents.learners.base import BoundLearner, treeplex_for
from lrl_agents.learners.fixed import FixedStrategy
from lrl_agents.learners.path_step import CHANCE, CHOICE, MOVE, PLACE, REWARD
from lrl_agents.learners.paths import Path
from lrl_agents.learners.registry import parameters
from lrl_agents.sets.treeplex import Treeplex

_SEQUENCES_PER_BATCHED_EPISODE = 256  # An update then costs a few microseconds an episode.
_HANDOVER_EPISODES_PER_SEQUENCE = 300
_LOGARITHMIC = ("lrl-oftrl", "barrier-oftrl")
_BASELINE_RATE = 0.05


class _Tree(NamedTuple):
    """A treeplex in declared order."""

    size: int
    starts: Ints
    owner: Ints
    stored: Ints


class _Baseline(NamedTuple):
    """`Q[s]` is the mean return, `level[0]`, plus `lead[s]`."""

    level: Floats
    lead: Floats
    visits: Floats


@kernel
def _estimate(tree: _Tree, moves: Floats, baseline: _Baseline, batch: int, utility: Floats) -> int:
    """`moves` starts with the number of entries that follow."""
    level, lead, visits = baseline
    total, reach, s = 0.0, 1.0, 0
    for move in range(1, 1 + int(moves[0]), MOVE):
        total += moves[move + REWARD]
    if visits[0] == 0.0:  # So that adding a constant to all payoffs changes nothing.
        level[0] = total
    surplus = total - level[0]
    if not math.isfinite(surplus):
        return NOT_FINITE
    for move in range(1, 1 + int(moves[0]), MOVE):
        s = int(moves[move + PLACE] + moves[move + CHOICE])
        infoset = tree.owner[s]
        for a in range(tree.starts[infoset], tree.starts[infoset + 1]):
            utility[tree.stored[a]] += lead[a] / (batch * reach)
        reach *= moves[move + CHANCE]
        utility[tree.stored[s]] -= lead[s] / (batch * reach)
        visits[s] += 1.0
        lead[s] += max(1.0 / (visits[s] + 1.0), _BASELINE_RATE) * (surplus - lead[s])
    utility[tree.stored[s]] += surplus / (batch * reach)
    visits[0] += 1.0
    level[0] += surplus / visits[0]
    return OK


@kernel
def _scale(size: int, vector: Floats, factor: float) -> None:
    for s in range(size):
        vector[s] *= factor


@kernel
def _blend(size: int, base: Floats, other: Floats, shares: Floats, out: Floats) -> None:
    for s in range(size):
        out[s] = (1.0 - shares[0]) * base[s] + shares[0] * other[s]


def for_episodes(agent: object) -> object:
    """The agent with the defaults that suit samples.

    LRL-OFTRL drops its prediction, since one sample says nothing about the next, and averages
    more evenly, since noise cancels only over many rounds.
    """
    if not isinstance(agent, str) or (spec := parse_agent(agent)).name not in _LOGARITHMIC:
        return agent
    if spec.settings.get("eta") == "theory":  # That step exists only with optimism.
        return agent
    spec.check_keys(parameters(spec.name))
    settings = {"optimistic": "false", "average": "0.5"} | spec.settings
    return f"{spec.name}:" + ",".join(f"{key}={value}" for key, value in settings.items())


class EpisodeLearner:
    """Plays `played`, a sequence-form strategy, and updates `learner` once a batch of episodes.

    The share `exploration` of its play is uniform. By default that is none for a fixed strategy
    and for LRL-OFTRL, whose logarithms keep every action in play, and otherwise it decays as
    `episodes ** (-1/3)`.

    With `start`, a vector of action probabilities, it plays that at first. The share of `start`
    falls by a factor of e every `handover` episodes, and the learner's own strategy takes over.
    """

    def __init__(
        self,
        learner: BoundLearner,
        *,
        start: Floats | None = None,
        handover: int | None = None,
        batch: int | None = None,
        exploration: float | None = None,
    ) -> None:
        self.learner = learner
        tree = self.treeplex
        size = tree.dimension
        self.episodes = 0
        """How many episodes it has been shown."""
        if batch is None:
            batch = math.ceil(size / _SEQUENCES_PER_BATCHED_EPISODE)
        self.batch = whole_number("batch", batch, 1)
        if handover is None:
            handover = _HANDOVER_EPISODES_PER_SEQUENCE * size
        elif start is None:
            raise InputError("handover needs a policy to start from.")
        self.handover = whole_number("handover", handover, 1)
        if exploration is None and learner.explores:
            exploration = 0.0
        self.exploration = (
            None if exploration is None else number_in("exploration", exploration, 0, 1)
        )

        self.start = start
        self._utility, self._current, self.played = (np.zeros(size) for _ in range(3))
        self._first = learner.next_strategy() if start is None else tree.sequence_form(start)
        self._average = self._first.copy()
        self._start_share, self._uniform_share, self._newest_share = np.zeros((3, 1))
        self._weight = 0.0
        self._baseline = _Baseline(np.zeros(1), np.zeros(size), np.zeros(size))
        self._set_shares()
        self._bind()()

    def _bind(self) -> Routine:
        """Seat the learner and make `_learn`. Returns its last part, which chooses `played`."""
        tree, size, utility = self.treeplex, len(self.played), self._utility
        own = np.zeros(size)
        update = self.learner.attach(own, utility)
        owner = np.concatenate(([0], np.repeat(np.arange(tree.num_infosets), tree.widths)))
        declared = _Tree(size, tree.starts, owner, tree.declared_order)
        # One sample says little to a best responder, so it is shown the sum of them all.
        kept = float(self.learner.responds)
        choose = [
            bind(_blend, size, own, self._first, self._start_share, self._current),
            bind(_blend, size, self._current, tree.center(), self._uniform_share, self.played),
        ]
        self._moves = np.zeros(1 + MOVE * len(tree.groups.table))  # Each depth has a group.
        self._estimate = bind(_estimate, declared, self._moves, self._baseline, self.batch, utility)
        self._learn = chain(
            [
                bind(_blend, size, self._average, self._current, self._newest_share, self._average),
                update,
                bind(_scale, size, utility, kept),
                *choose,
            ]
        )
        return chain(choose)

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_learn": None, "_estimate": None}  # They point into its arrays.

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        self._bind()

    def _state(self) -> State:
        state, order = State(), self.treeplex.declared_order
        for name in ("_utility", "_current", "played", "_first", "_average"):
            state.keep(name.lstrip("_"), getattr(self, name), order)
        for name, array in self._baseline._asdict().items():
            state.keep(name, array)
        return state

    def snapshot(self) -> Arrays:
        """All but `learner` and the constructor's arguments."""
        numbers = {"episodes": np.array(self.episodes), "weight": np.array(self._weight)}
        return self._state().snapshot() | numbers

    def restore(self, arrays: Mapping[str, Any], paths: Iterable[Path]) -> None:
        """Take a snapshot, and check the saved `paths`, whose sequences the kernel will trust."""
        for path in paths:
            sequences = np.add(path.moves[PLACE::MOVE], path.moves[CHOICE::MOVE])
            if not ((sequences >= 1) & (sequences < len(self.played))).all():
                raise ValueError("an open episode has a move that the game lacks")
        saved = dict(arrays)
        self.episodes, self._weight = int(saved.pop("episodes")), float(saved.pop("weight"))
        self._state().restore(saved)

    @property
    def treeplex(self) -> Treeplex:
        return treeplex_for("Learning from episodes", self.learner.strategy_set)

    @property
    def is_untrained(self) -> bool:
        """Whether it is meant to learn, has nothing to start from, and has made no update yet."""
        is_fixed = isinstance(self.learner, FixedStrategy)
        return not is_fixed and self.start is None and self.episodes < self.batch

    def _set_shares(self) -> None:
        if self.start is not None:
            self._start_share[0] = math.exp(-self.episodes / self.handover)
        if self.exploration is None:
            self._uniform_share[0] = 0.5 * (1 + self.episodes / len(self.played)) ** (-1 / 3)
        else:
            self._uniform_share[0] = self.exploration

    def learn(self, moves: list[float]) -> None:
        """Learn from an episode. A move's place is its infoset's first declared sequence."""
        if moves:
            struct.pack_into(f"{1 + len(moves)}d", self._moves.data, 0, len(moves), *moves)
            self._estimate()
        updates, slot = divmod(self.episodes, self.batch)
        self.episodes += 1
        if slot + 1 == self.batch:
            counts = updates % self.learner.average_period == 0
            weight = (updates + 1.0) ** self.learner.average_power if counts else 0.0
            self._weight += weight
            self._newest_share[0] = weight / self._weight
            self._set_shares()
            self._learn()

    def current_behavior(self) -> Floats:
        """Its action probabilities now, without exploration."""
        return self._behavior(self._current)

    def average_behavior(self) -> Floats:
        """The action probabilities of its average strategy, with the learner's own weights."""
        return self._behavior(self._average)

    def _behavior(self, strategy: Floats) -> Floats:
        # Sequence form says nothing about the infosets that a strategy avoids.
        tree = self.treeplex
        parents = tree.declared_order[np.concatenate(([0], np.repeat(tree.parents, tree.widths)))]
        reached = tree.from_declared(strategy[parents]) > 0
        elsewhere = self.learner.behavior() if self.start is None else self.start
        return np.where(reached, tree.normalize(strategy), elsewhere)
