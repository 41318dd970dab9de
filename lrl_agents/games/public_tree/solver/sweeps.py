"""Puts the passes together: rounds of learning, and measures of their average."""

from collections.abc import Callable, Sequence
from functools import partial
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from lrl_agents._runtime import Routine, bind, chain
from lrl_agents._runtime.lanes import LINE_BYTES, Reals, aligned_rows, lanes_of
from lrl_agents._runtime.threads import ThreadTeam
from lrl_agents._support.arrays import Floats, frozen
from lrl_agents.games.public_tree.payoffs import Leaves, PublicPayoffs
from lrl_agents.games.public_tree.solver import passes
from lrl_agents.games.public_tree.solver.layout import Layout, Nodes
from lrl_agents.games.public_tree.tree import PublicTree, groups

_ROUNDS_IN_SINGLES = 8000
_LARGEST_WHOLE, _LEAST_CHUNK = 2**18, 2**15  # In sequences.

Step = Callable[[int], Routine]
"""Gives a chunk's routine."""


def can_sweep(operator: PublicPayoffs) -> bool:
    """Whether two players have both moved since the last public card, at every leaf."""
    deals = operator.tree.deal_of(operator.leaves.moves)
    return deals.shape[1] == 2 and deals.min() >= 0 and bool((deals[:, 0] == deals[:, 1]).all())


class Sweeps:
    """A player's turn takes the other's reaches down, pays the leaves, and takes its values up."""

    def __init__(self, operator: PublicPayoffs, team: ThreadTeam) -> None:
        tree, (ending, moves, stake, bonus) = operator.tree, operator.leaves
        self._tree, self._team, self._constant = tree, team, operator.constant_sum or 0.0
        deals, sequences = len(tree.hands), int(tree.size @ tree.width)
        together = -(-_LEAST_CHUNK * deals // sequences)
        chunk_of_deal = -(-np.arange(deals) // together) * (sequences > _LARGEST_WHOLE)
        self._chunks = range(chunk_of_deal[-1] + 1)
        self._thread = np.array(self._chunks) * team.threads // len(self._chunks)
        self._layouts = [
            Layout(tree, i, moves[:, i], chunk_of_deal, self._thread) for i in tree.players
        ]

        # The leaves are paid in the slots, where every deal has the same hands.
        alike = PublicTree([tree.hands[0]] * deals, tree.player, tree.deal, tree.width, tree.after)
        alike.run_start = np.zeros(tree.first_move[-1], dtype=np.int64)
        for layout in self._layouts:
            alike.run_start[layout.moves] = layout.slot_of_run * layout.size
        score = max(abs(end) for each in operator.endings for end in each.score_range)
        largest = np.abs(stake).max() * score + np.abs(bonus).max()
        self._scale = np.ldexp(passes.LARGEST_PAYOFF, -np.frexp(largest)[1])
        leaves = ending, moves, stake * self._scale, bonus * self._scale
        self._payoffs = [
            type(operator)(alike, operator.endings, Leaves(*(each[own] for each in leaves)))
            for _, own in groups(chunk_of_deal[tree.deal_of(moves[:, :1])])
        ]

        self._rounds, self._rates = np.zeros(2, dtype=np.int64), np.zeros(2)
        self._scratch = self._tables(np.float64, [each.slots for each in self._layouts])
        self._pay = self._bind_leaves(self._scratch)
        self._regret, self._average = self._state(np.float32), self._state(np.float32)
        self._bind()

    def _tables(self, dtype: DTypeLike, runs: Sequence[int]) -> list[Reals]:
        sizes = (count * each.size for count, each in zip(runs, self._layouts, strict=True))
        return [aligned_rows(n * np.dtype(dtype).itemsize // LINE_BYTES, dtype) for n in sizes]

    def _state(self, dtype: DTypeLike) -> list[Reals]:
        return self._tables(dtype, [len(each.moves) for each in self._layouts])

    def _team_for(self, chunk: int) -> ThreadTeam:
        """Threads share the trunk, but take other chunks whole."""
        return ThreadTeam() if chunk else self._team

    def _bind_leaves(self, tables: list[Reals]) -> list[list[Routine]]:
        """By player and chunk."""
        tiles = [self._payoffs[0].new_tile(tables[0].dtype) for _ in range(self._team.threads)]
        return [
            [
                payoffs.bind_player(i, tables, self._team_for(chunk), tiles[self._thread[chunk] :])
                for chunk, payoffs in enumerate(self._payoffs)
            ]
            for i in self._tree.players
        ]

    def _pass(
        self, function: Callable[..., None], player: int, arguments: tuple[Any, ...], chunk: int
    ) -> Routine:
        """Chunk -1 is the outboxes."""
        layout, team = self._layouts[player], self._team_for(max(chunk, 0))
        nodes: Nodes = layout.chunks[chunk] if chunk >= 0 else layout.outboxes
        lines = layout.size // lanes_of(arguments[0])
        cuts = sorted({lines * part // team.threads for part in range(team.threads + 1)})
        spans = [passes.Span(len(nodes.run), lines, *each) for each in pairwise(cuts)]
        return team.share([bind(function, nodes, span, *arguments) for span in spans])

    def _turn(self, player: int, values: Reals, down: Step, pay: Step, up: Step) -> Routine:
        tasks = [
            chain([step(chunk) for chunk in own.tolist() if chunk for step in (down, pay, up)])
            for _, own in groups(self._thread[:, None])
        ]
        outboxes = self._pass(passes.respond, player, (values,), -1)
        later = [self._team.share(tasks), outboxes] if len(self._chunks) > 1 else []
        return chain([down(0), pay(0), *later, up(0)])

    def _part(self, player: int, table: Reals, chunk: int) -> Reals:
        """A chunk's slots in a scratch table, as a row for each."""
        layout = self._layouts[player]
        runs = layout.starts[chunk + 1] - layout.starts[chunk]
        return table.reshape(-1, layout.size)[layout.first_slots[chunk] :][:runs]

    def _load_average(self, player: int, table: Reals, multiply_down: bool, chunk: int) -> Routine:
        layout, part = self._layouts[player], self._part(player, table, chunk)
        source = self._average[player][layout.starts[chunk] * layout.size :]
        normalize = self._pass(passes.normalize, player, (table, multiply_down), chunk)
        return chain([bind(passes.convert, part, source, part.size), normalize])

    def _bind(self) -> None:
        regret, average, rates, scratch = self._regret, self._average, self._rates, self._scratch
        tables = [each.view(regret[0].dtype)[: len(each)] for each in scratch]
        pay, turns, self._measures = self._bind_leaves(tables), [], []
        for i, j in ((0, 1), (1, 0)):
            down = partial(self._pass, passes.play, j, (tables[j], regret[j], average[j], rates))
            up = partial(self._pass, passes.learn, i, (tables[i], regret[i], rates))
            turns.append(self._turn(i, tables[i], down, pay[i].__getitem__, up))
            down = partial(self._load_average, j, scratch[j], True)
            up = partial(self._pass, passes.respond, i, (scratch[i],))
            self._measures.append(self._turn(i, scratch[i], down, self._pay[i].__getitem__, up))
        self._play = bind(passes.play_rounds, chain(turns), self._rounds, rates)

    @property
    def rounds(self) -> int:
        return int(self._rounds[0])

    def play(self, rounds: int) -> None:
        if self.rounds >= _ROUNDS_IN_SINGLES and self._regret[0].dtype == np.float32:
            singles = *self._regret, *self._average
            self._regret, self._average = self._state(np.float64), self._state(np.float64)
            for double, single in zip((*self._regret, *self._average), singles, strict=True):
                double[:] = single
            self._bind()
        self._rounds[1] = self.rounds + rounds
        self._play()

    def stop(self) -> None:
        """Free what only further rounds would need."""
        del self._play, self._regret

    def gap(self) -> float:
        """The exploitability of the average."""
        total = 0.0
        for measure, values, layout in zip(
            self._measures, self._scratch, self._layouts, strict=True
        ):
            measure()
            total += values[: layout.hands].sum() / self._scale
        return max(0.0, float(total - self._constant) / 2)

    def values(self) -> Floats:
        """Each player's payoff under the average."""
        layout, value = self._layouts[0], 0.0
        reach = self._tables(np.float64, [layout.slots, 0])[0]
        for chunk in self._chunks:
            self._load_average(0, reach, True, chunk)()
            self._load_average(1, self._scratch[1], True, chunk)()
            self._pay[0][chunk]()
            paid = layout.paid[layout.starts[chunk] : layout.starts[chunk + 1]]
            x, u = (
                self._part(0, each, chunk)[:, : layout.hands] for each in (reach, self._scratch[0])
            )
            value += np.einsum("ij,ij->i", x, u)[paid].sum() / self._scale
        return np.array([value, self._constant - value])

    def behavior(self, player: int) -> Floats:
        """The average's action probabilities, indexed like the treeplex."""
        tree, layout, table = self._tree, self._layouts[player], self._scratch[player]
        behavior = np.ones(tree.treeplexes[player].dimension)
        for chunk in self._chunks:
            self._load_average(player, table, False, chunk)()
            part = self._part(player, table, chunk)
            moves = layout.moves[layout.starts[chunk] : layout.starts[chunk + 1]]
            for (deal,), runs in groups(tree.deal_of(moves)[:, None]):
                places = tree.places(tree.hands[deal][player], player, 0)
                stored = tree.run_start[moves[runs], None] + np.arange(len(places))
                behavior[stored] = part[runs[:, None], places]
        return frozen(behavior)
