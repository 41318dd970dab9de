"""Strategies on treeplexes as OpenSpiel policies, and OpenSpiel policies as such strategies."""

import threading
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import cached_property, partial
from typing import Any

import numpy as np
import pyspiel
from open_spiel.python import policy as openspiel_policy

from lrl_agents._support.arrays import Floats, finite_vector, frozen
from lrl_agents.errors import InputError
from lrl_agents.games.finite import FiniteGame
from lrl_agents.games.public_tree.game import PublicTreeGame
from lrl_agents.interop.openspiel.foreign_policies import Reader, Row, checked_reader, rows_of_table
from lrl_agents.sets.treeplex import Treeplex

_OF_PYTHON_TABLES = frozenset(
    [
        "action_probability_array",
        "copy_with_noise",
        "game_type",
        "legal_actions_mask",
        "policy_for_key",
        "state_in",
        "state_index",
        "state_lookup",
        "states",
        "states_per_player",
        "to_dict",
    ]
)
_OF_NATIVE_TABLES = "get_state_policy_as_parallel_vectors", "policy_table", "serialize"
_SMALL_TREE = 10_000


class _NoTableError(InputError, AttributeError):
    """So that `hasattr` says no, where a policy fits in no table."""


def _checked_behavior(tree: Treeplex, given: Floats) -> Floats:
    behavior = finite_vector("A behaviour", given, tree.dimension)
    if behavior.flags.writeable or not behavior.flags.owndata:
        behavior = behavior.copy()
    sums = (
        behavior[start : start + count * width].reshape(width, count).sum(axis=0)
        for start, count, width, _ in tree.groups.table[1:].tolist()
    )
    if behavior.min() < -1e-9 or any(np.abs(each - 1).max() > 1e-6 for each in sums):
        raise InputError("A behaviour needs a probability distribution at every infoset.")
    return frozen(behavior)


def _bound_normalize(tree: Treeplex) -> Callable[[Floats], Floats]:
    """`tree.normalize` on arrays of its own. To bind new ones takes longer than a small tree."""
    given, result, lock = tree.zeros(), tree.zeros(), threading.Lock()
    routine = tree.compiled(Treeplex.normalize, 1).bind(result, given)

    def normalize(strategy: Floats) -> Floats:
        with lock:
            given[:] = strategy
            routine()
            return result.copy()

    return normalize


def _behavior_from(tree: Treeplex, strategy: Floats) -> Floats:
    if tree.dimension > _SMALL_TREE:
        behavior = tree.normalize(strategy)
    else:
        normalize = tree.remembered(_bound_normalize, partial(_bound_normalize, tree))
        behavior = normalize(finite_vector("A strategy", strategy, tree.dimension))
    return frozen(behavior) if behavior.min() >= 0 else _checked_behavior(tree, behavior)


class TreeplexPolicy(openspiel_policy.Policy):
    """An OpenSpiel `Policy` of a compiled game. Later training leaves it alone.

    `behaviors[i]` holds player `i`'s action probabilities, indexed like its treeplex. Only the
    entries of `player_ids` mean anything, and that is every player unless `of_player` made it.
    """

    def __init__(self, compiled: FiniteGame, behaviors: Sequence[Floats]) -> None:
        # The base constructor would build the OpenSpiel game, which many callers never need.
        self.compiled = compiled
        if len(behaviors) != compiled.num_players:
            raise InputError(f"{len(behaviors)} behaviours for {compiled.num_players} players.")
        self.behaviors = tuple(map(_checked_behavior, compiled.treeplexes, behaviors))
        self.player_ids = list(compiled.players)

    @classmethod
    def from_strategies(cls, game: FiniteGame, strategies: Sequence[Floats]) -> "TreeplexPolicy":
        """The policy of sequence-form strategies; uniform at infosets that they never reach."""
        pairs = zip(game.treeplexes, strategies, strict=True)
        policy = cls.__new__(cls)  # Its rows sum to 1, and the constructor would check each.
        policy.compiled, policy.player_ids = game, list(game.players)
        policy.behaviors = tuple(_behavior_from(tree, strategy) for tree, strategy in pairs)
        return policy

    @classmethod
    def of_player(cls, game: FiniteGame, player: int, behavior: Floats) -> "TreeplexPolicy":
        """A policy that answers for `player` and refuses to answer for anyone else."""
        behaviors = [tree.uniform() for tree in game.treeplexes]
        policy = cls(game, [*behaviors[:player], behavior, *behaviors[player + 1 :]])
        policy.player_ids = [player]
        return policy

    @classmethod
    def joint(cls, policies: Sequence["TreeplexPolicy"]) -> "TreeplexPolicy":
        """The policy in which player `i` follows `policies[i]`."""
        if not (policies and isinstance(first := policies[0], TreeplexPolicy)):
            raise InputError("Give a list of policies, such as each agent's average_policy().")
        game = first.compiled
        if len(policies) != game.num_players:
            raise InputError(f"{len(policies)} policies for {game.num_players} players.")
        return cls(game, [behavior_of(game, each, player) for player, each in enumerate(policies)])

    def behavior(self, player: int) -> Floats:
        """`behaviors[player]`, or an error if this policy does not answer for `player`."""
        if player not in self.player_ids:
            raise InputError(
                f"This policy is player {self.player_ids[0]}'s alone, and has no answer for player "
                f"{player}. Combine one policy for each player with TreeplexPolicy.joint."
            )
        return self.behaviors[player]

    @property
    def game(self) -> Any:
        return self.compiled.openspiel.game

    @cached_property
    def _random_state(self) -> np.random.RandomState:
        return np.random.RandomState()

    @cached_property
    def profile(self) -> Floats:
        """All the players' strategies in sequence form, end to end."""
        trees = enumerate(self.compiled.treeplexes)
        return np.concatenate([tree.sequence_form(self.behavior(i)) for i, tree in trees])

    def _probabilities(self, player: int, infoset: int) -> list[float]:
        return self.behaviors[player][self.compiled.treeplexes[player].sequences(infoset)].tolist()

    def _row(self, player: int, infoset: int) -> Row:
        legal = self.compiled.openspiel.infosets[player].legal_actions(infoset)
        return dict(zip(legal, self._probabilities(player, infoset), strict=True))

    def action_probabilities(self, state: Any, player_id: int | None = None) -> Row:
        """The probability of each legal action. A simultaneous state needs `player_id`."""
        if isinstance(state, str):  # An information state, as a `pyspiel.Policy` takes it.
            return dict(self._native.get_state_policy(state))
        player = state.current_player() if player_id is None else player_id
        if player not in self.compiled.players:
            raise InputError(
                f"There is no player {player}. At a simultaneous state, pass player_id; "
                "at a chance or terminal state, no one has a policy."
            )
        self.behavior(player)
        view = self.compiled.openspiel
        if state.is_simultaneous_node() and not state.legal_actions(player):
            return {0: 1.0}  # What OpenSpiel's tabular policy answers, and its algorithms expect.
        return self._row(player, view.locate(state, player))

    def rows(self, most: int | None = None) -> Iterator[dict[str, Any]]:
        """The rows of `table`, one at a time."""
        for player in self.player_ids:
            labels = self.compiled.labels[player]
            for infoset in range(len(labels.infosets))[:most]:
                yield {
                    "player": player,
                    "player_name": self.compiled.player_names[player],
                    "infoset": labels.infosets[infoset],
                    "actions": list(labels.actions(infoset)),
                    "probabilities": self._probabilities(player, infoset),
                }

    def table(self, most: int | None = None) -> list[dict[str, Any]]:
        """A row for each infoset, or each player's first `most`, in the game's own words."""
        return list(self.rows(most))

    def _declared(self) -> Floats:
        trees = self.compiled.treeplexes
        return np.concatenate(
            [self.behaviors[i][trees[i].declared_order[1:]] for i in self.player_ids]
        )

    def to_tabular(self, states: Mapping[str, Any] | None = None) -> Any:
        """A new Python `TabularPolicy`, which is keyed by string alone and may be changed."""
        layout = self.compiled.openspiel.table_layout(*self.player_ids)
        return layout.python_table(self._declared(), states)

    def to_pyspiel(self) -> Any:
        """A `pyspiel.TabularPolicy`.

        For a simultaneous game it covers the turn-based form, which OpenSpiel's C++ algorithms
        need, and also the game itself unless two players play differently at one string.
        """
        return self.compiled.openspiel.table_layout(*self.player_ids).native_table(self._declared())

    @cached_property
    def _tabular(self) -> Any:
        table = self.to_tabular()
        frozen(table.action_probability_array)  # A change to it would not reach `behaviors`.
        return table

    @cached_property
    def _native(self) -> Any:
        return self.to_pyspiel()

    def __getstate__(self) -> dict[str, Any]:
        return {key: each for key, each in vars(self).items() if key not in ("_tabular", "_native")}

    def __getattr__(self, name: str) -> Any:
        """It also answers as both of OpenSpiel's tables, each made when it is first needed."""
        if name not in _OF_PYTHON_TABLES and name not in _OF_NATIVE_TABLES:
            return object.__getattribute__(self, name)
        try:
            return getattr(self._tabular if name in _OF_PYTHON_TABLES else self._native, name)
        except InputError as error:
            raise _NoTableError(str(error)) from None

    def __setattr__(self, name: str, value: Any) -> None:
        if name in _OF_PYTHON_TABLES:
            raise InputError("This policy is a snapshot. For one to change, call to_tabular().")
        super().__setattr__(name, value)

    def get_state_policy(self, state: Any, player: int | None = None) -> list[tuple[int, float]]:
        """`action_probabilities` as pairs, as a `pyspiel.Policy` gives them."""
        return list(self.action_probabilities(state, player).items())

    def _pybind11_conduit_v1_(self, *request: Any) -> Any:
        """pybind11 asks this of an argument that is not of the C++ class that it needs."""
        return self._native._pybind11_conduit_v1_(*request)


def policy_reader(policy: Any) -> Reader:
    """Any OpenSpiel policy, as a function. It needs no compiled game."""
    return (
        policy.action_probabilities
        if isinstance(policy, TreeplexPolicy)
        else checked_reader(policy)
    )


def _same_game(first: FiniteGame, second: FiniteGame) -> bool:
    """Games from arrays may have no OpenSpiel form by which to compare them."""
    if isinstance(first, PublicTreeGame) and isinstance(second, PublicTreeGame):
        if first.fingerprint != second.fingerprint:
            raise InputError(
                f"The policy is for {first.name}, a different game from {second.name}."
            )
        return True
    return first is second or (
        first.recipe is second.recipe is None
        and first.fingerprint == second.fingerprint
        and all(
            list(ours.infosets) == list(theirs.infosets)
            for ours, theirs in zip(first.labels, second.labels, strict=True)
        )
    )


def _stored_for(game: FiniteGame, policy: TreeplexPolicy, player: int) -> Floats:
    """Two builds of one game declare the same order, but need not store it alike."""
    ours, theirs = game.treeplexes[player], policy.compiled.treeplexes[player]
    behavior = policy.behavior(player)
    return behavior if ours is theirs else ours.from_declared(behavior[theirs.declared_order])


def behavior_of(game: FiniteGame, policy: Any, player: int) -> Floats:
    """One player's action probabilities under any OpenSpiel policy, indexed like its treeplex."""
    if hasattr(policy, "snapshot_on"):  # A network answers for a whole tree in batches.
        policy = policy.snapshot_on(game, player)
    if isinstance(policy, TreeplexPolicy) and _same_game(policy.compiled, game):
        return _stored_for(game, policy, player)
    view = game.openspiel
    infosets = view.infosets[player]
    if isinstance(getattr(policy, "game", None), pyspiel.Game):
        view.check_game(policy.game)
    if isinstance(policy, TreeplexPolicy) and infosets.same_as(
        policy.compiled.openspiel.infosets[player]
    ):
        return _stored_for(game, policy, player)
    if isinstance(policy, pyspiel.TabularPolicy):
        rows = rows_of_table(view, policy.policy_table(), player)
    else:
        read = policy_reader(policy)
        rows = (read(view.state_at(player, at), player) for at in range(len(infosets.keys)))
    declared = [1.0, *(probability for row in rows for probability in row.values())]
    return game.treeplexes[player].from_declared(declared)
