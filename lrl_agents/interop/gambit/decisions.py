"""Compiles a parsed tree to sequence form, checking or adding perfect recall on the way."""

from array import array
from collections import Counter
from functools import cached_property

from lrl_agents.games.finite import Labels
from lrl_agents.games.sparse import SparsePayoffs
from lrl_agents.interop.gambit.efg import FileInfoset, Tree
from lrl_agents.interop.gambit.names import distinct
from lrl_agents.interop.gambit.scanner import Scanner, shown
from lrl_agents.interop.openspiel.moves import CHANCE
from lrl_agents.interop.recall import ADD_RECALL, what_was_forgotten


class Decisions:
    """One player's infosets in the compiled game, declared in order of first appearance."""

    def __init__(self) -> None:
        self.sources: list[FileInfoset] = []
        """The file's infoset behind each. One repeats where `add_recall` split it."""
        self.parents, self.widths, self.first_sequences = array("q"), array("q"), array("q")
        self.first_nodes = array("q")
        self._known: dict[object, int] = {}
        self._sequences = 1

    def infoset_at(self, node: int, source: FileInfoset, parent: int, add_recall: bool) -> int:
        key = (source.number, parent) if add_recall else source.number
        infoset = self._known.setdefault(key, len(self.sources))
        if infoset == len(self.sources):
            self.sources.append(source)
            self.parents.append(parent)
            self.widths.append(len(source.actions))
            self.first_sequences.append(self._sequences)
            self.first_nodes.append(node)
            self._sequences += len(source.actions)
        return infoset

    def name_in_file(self, infoset: int) -> str:
        return f"infoset {self.sources[infoset].number}"

    @cached_property
    def labels(self) -> Labels:
        unsplit = {source.number: source.name for source in self.sources}
        whole_names = distinct(list(unsplit.values()), "infoset", list(unsplit))
        name_of = dict(zip(unsplit, whole_names, strict=True))
        parts = Counter(source.number for source in self.sources)
        seen: Counter[int] = Counter()
        names = []
        for source in self.sources:
            seen[source.number] += 1
            part = f" (part {seen[source.number]})" if parts[source.number] > 1 else ""
            names.append(name_of[source.number] + part)
        return Labels(distinct(names), lambda infoset: distinct(self.sources[infoset].actions))


def compile_tree(
    tree: Tree, scanner: Scanner, add_recall: bool
) -> tuple[SparsePayoffs, list[Decisions], list[int]]:
    """The sequence form, each player's decisions, and each node's infoset among its mover's."""
    players = [Decisions() for _ in tree.players]
    node_infosets = [-1] * len(tree.infosets)
    leaf_sequences, leaf_chance = array("i"), array("d")
    # For each branch still to come: everyone's last sequence, and chance's part of the reach.
    branches = [((0,) * len(players), 1.0)]
    for node, source in enumerate(tree.infosets):
        last, chance = branches.pop()
        if source is None:
            leaf_sequences.extend(last)
            leaf_chance.append(chance)
        elif (mover := source.player) == CHANCE:
            branches += [(last, chance * each) for each in reversed(source.probabilities)]
        else:
            player = players[mover]
            infoset = node_infosets[node] = player.infoset_at(node, source, last[mover], add_recall)
            if player.parents[infoset] != last[mover]:
                other_line = scanner.line(tree.positions[player.first_nodes[infoset]])
                cause = what_was_forgotten(
                    player.parents,
                    player.widths,
                    (player.parents[infoset], last[mover]),
                    player.name_in_file,
                )
                raise scanner.error(
                    f"the game has imperfect recall: {shown(tree.players[mover])} is in infoset "
                    f"{source.number} both here and on line {other_line}, but {cause}. "
                    f"{ADD_RECALL}",
                    tree.positions[node],
                )
            first, before, after = player.first_sequences[infoset], last[:mover], last[mover + 1 :]
            sequences = reversed(range(first, first + len(source.actions)))
            branches += [((*before, sequence, *after), chance) for sequence in sequences]
    parents, widths = [each.parents for each in players], [each.widths for each in players]
    form = SparsePayoffs.from_leaves(parents, widths, leaf_sequences, tree.returns, leaf_chance)
    return form, players, node_infosets
