"""What the rules of a game must tell, and the game that they give."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from functools import cached_property, lru_cache, partial
from typing import Any

from lrl_agents.games.finite import Labels
from lrl_agents.games.operator import PayoffOperator
from lrl_agents.games.public_tree.game import Names
from lrl_agents.games.public_tree.payoffs import MOST_LISTED, PublicPayoffs
from lrl_agents.games.sequence_form import SequenceFormGame
from lrl_agents.games.sparse import SparsePayoffs
from lrl_agents.interop.openspiel.built.tree import WalkOrderTree
from lrl_agents.interop.openspiel.infosets import Infosets
from lrl_agents.interop.openspiel.strings import title
from lrl_agents.interop.openspiel.view import OpenSpielView

_MOST_REMEMBERED = 2**16


class Rules(ABC):
    nodes: int
    """How many a walk would count."""
    sequences: int
    """About how many all the players have."""
    tree: WalkOrderTree
    """It exists after `build`."""

    @abstractmethod
    def build(self) -> PayoffOperator: ...

    @abstractmethod
    def legal_actions(self, node: int) -> list[int]: ...

    @abstractmethod
    def history(self, node: int, hand: int) -> list[int]:
        """The actions that lead to the first state of this infoset that a walk would meet."""

    @abstractmethod
    def infoset(self, state: Any, player: int) -> int:
        """The infoset of a state at which `player` moves."""


class BuiltInfosets(Infosets):
    """Each is worked out on request. OpenSpiel itself gives the strings."""

    def __init__(self, game: Any, rules: Rules, player: int) -> None:
        self._game, self._rules, self._player = game, rules, player
        tree = rules.tree.treeplexes[player]
        self.parents, self.widths, self._starts = tree.parents, tree.widths, tree.starts
        remembered = lru_cache(_MOST_REMEMBERED)
        self._locate = remembered(partial(rules.tree.locate, player))
        self._node_actions = remembered(rules.legal_actions)
        self._node_names = remembered(self._names_at)
        self.keys = Names(tree.num_infosets, remembered(self._key))

    def _state(self, history: Sequence[int]) -> Any:
        state = self._game.new_initial_state()
        for action in history:
            state.apply_action(action)
        return state

    def _key(self, infoset: int) -> str:
        return self._state(self.history(infoset)).information_state_string(self._player)

    def _names_at(self, node: int) -> tuple[str, ...]:
        name = partial(self._game.new_initial_state().action_to_string, self._player)
        return tuple(map(name, self._node_actions(node)))

    def action_names(self, infoset: int) -> list[str]:
        return list(self._node_names(self._locate(infoset)[0]))

    def span(self, infoset: int) -> slice:
        return slice(self._starts.item(infoset), self._starts.item(infoset + 1))

    def legal_actions(self, infoset: int) -> list[int]:
        return self._node_actions(self._locate(infoset)[0]).copy()

    def history(self, infoset: int) -> list[int]:
        return self._rules.history(*self._locate(infoset))

    def find(self, state: Any, player: int, key_at: Callable[[Any], str]) -> int:
        if state.current_player() != player:
            raise KeyError
        return self._rules.infoset(state, player)

    def same_as(self, other: Infosets) -> bool:
        return isinstance(other, BuiltInfosets) or super().same_as(other)


class BuiltGame(SequenceFormGame):
    """It is saved as its recipe alone."""

    def __init__(self, game: Any, rules: Rules) -> None:
        operator = rules.build()
        infosets = [BuiltInfosets(game, rules, player) for player in rules.tree.players]
        labels = [Labels(each.keys, each.action_names) for each in infosets]
        super().__init__(title(game), operator, labels)
        self.openspiel = OpenSpielView(game, infosets)

    @property
    def has_table(self) -> bool:
        operator = self.operator
        return not isinstance(operator, PublicPayoffs) or operator.full_leaves <= MOST_LISTED

    def table(self) -> SparsePayoffs:
        """The payoffs as a walk gives them."""
        payoff_range = self.operator.bounds().payoff_range or (0.0, 0.0)
        return SparsePayoffs(self.treeplexes, *next(self.operator.entries()), payoff_range, 0.0)

    @cached_property
    def fingerprint(self) -> str:
        """That of the walked game, wherever the payoffs can be listed."""
        if isinstance(self.operator, PublicPayoffs) and not self.has_table:
            return self.operator.digest()
        return super().fingerprint
