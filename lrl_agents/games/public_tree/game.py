"""A game on a public tree. Its infosets get their names only on request."""

from collections.abc import Callable, Sequence
from functools import cached_property, partial
from typing import Any

from lrl_agents.games.finite import Labels
from lrl_agents.games.public_tree.payoffs import PublicPayoffs
from lrl_agents.games.sequence_form import SequenceFormGame

BYTES_PER_SEQUENCE = 150
"""About what training takes."""


class Names(Sequence[str]):
    def __init__(self, count: int, name: Callable[[int], str]) -> None:
        self._numbers, self._name = range(count), name

    def __len__(self) -> int:
        return len(self._numbers)

    def __getitem__(self, index: Any) -> Any:
        found = self._numbers[index]
        return [*map(self._name, found)] if isinstance(found, range) else self._name(found)


class PublicTreeGame(SequenceFormGame):
    """`name_infoset(node, hand)` and `name_actions(node)` give its labels. It is saved as its
    recipe alone."""

    operator: PublicPayoffs

    def __init__(
        self,
        name: str,
        operator: PublicPayoffs,
        name_infoset: Callable[[int, int], str],
        name_actions: Callable[[int], Sequence[str]],
        player_names: Sequence[str] | None = None,
        openspiel: Callable[[], Any] | None = None,
    ) -> None:
        tree = self.tree = operator.tree

        def infoset(player: int, number: int) -> str:
            return name_infoset(*tree.locate(player, number))

        def actions(player: int, number: int) -> Sequence[str]:
            return name_actions(tree.locate(player, number)[0])

        labels = [
            Labels(Names(own.num_infosets, partial(infoset, player)), partial(actions, player))
            for player, own in enumerate(tree.treeplexes)
        ]
        super().__init__(name, operator, labels, player_names, openspiel)

    @cached_property
    def fingerprint(self) -> str:
        return self.operator.digest()
