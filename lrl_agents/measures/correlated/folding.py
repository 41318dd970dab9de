"""Folds stretches of rounds into few rows that have the same sums."""

from collections.abc import Sequence
from functools import cached_property
from typing import NamedTuple

from lrl_agents.games.finite import FiniteGame
from lrl_agents.measures.correlated import reweighting
from lrl_agents.measures.correlated.reweighting import MOST_SUMS
from lrl_agents.measures.correlated.rows import Mixture, RowMaker, row_size
from lrl_agents.measures.correlated.splitting import split

LEAST_ROOM = 32
_BYTES_OF_MIXTURE = 250e6
_FEW_SUMS = 128  # Up to here it is cheap to keep to profiles that were played.
NEGLIGIBLE = 1e-17


class Stretches(NamedTuple):
    """The play under one weighting, oldest first."""

    mixtures: tuple[Mixture, ...] = ()
    is_exact: bool = True


class Folding:
    """It keeps the payoffs, and the gaps of `concept` and of all coarser concepts."""

    def __init__(self, game: FiniteGame, concept: str) -> None:
        self._game, self._concept = game, concept
        self._may_split = game.num_players == 2 and concept == "cce"
        self._room = max(LEAST_ROOM, int(_BYTES_OF_MIXTURE / (8 * row_size(game))))
        # Fewer do for cce_gap, since what that misses is made up at the end.
        self._columns = min(self._room // 2, _FEW_SUMS if concept == "cce" else MOST_SUMS)

    @cached_property
    def _terms(self) -> reweighting.Terms:
        return reweighting.terms_for(self._game, self._concept)

    @cached_property
    def _row_of(self) -> RowMaker:
        return RowMaker(self._game)

    def _fewer(self, mixture: Mixture) -> Mixture | None:
        if self._may_split and row_size(self._game) > 2 * _FEW_SUMS:
            fewer = split(self._game, self._row_of, mixture)
            if fewer and fewer.size < mixture.size:
                return fewer
        return reweighting.reweighted(self._game, self._terms, mixture)

    def merged(self, mixtures: Sequence[Mixture]) -> Mixture:
        if len(mixtures) == 1:
            return mixtures[0]
        least = NEGLIGIBLE * sum(each.weights.sum() for each in mixtures)
        whole = Mixture.of_all(counted := [each.above(least) for each in mixtures])
        # What has too many dimensions alone has no fewer in company.
        if not self._may_split and any(each.size > MOST_SUMS + 1 for each in counted):
            return whole
        return self._fewer(whole) or whole

    def extended(self, before: Stretches, fade: float, new: Mixture) -> Stretches:
        """`before`, with its weights times `fade`, and then `new`. It keeps no view of that."""
        stack = [Mixture(fade * weights, rows) for weights, rows in before.mixtures]
        is_exact = before.is_exact
        if new.size:
            fewer = self._fewer(new) if is_exact else None
            stack.append(fewer or Mixture(new.weights, new.rows.copy()))
            while fewer and len(stack) > 1 and stack[-2].size <= 2 * stack[-1].size:
                stack[-2:] = [self.merged(stack[-2:])]
        if sum(each.size for each in stack) > self._room:
            stack = [self.merged(stack) if is_exact else Mixture.of_all(stack)]
            if stack[0].size > self._room // 2:
                stack = [reweighting.approximated(self._game, self._terms, stack[0], self._columns)]
                is_exact = False
        return Stretches(tuple(stack), is_exact)
