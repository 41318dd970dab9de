"""A game's reduced normal form: the payoffs of every joint plan."""

import math
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from lrl_agents._support.arrays import Floats, Ints, spans
from lrl_agents.games.finite import FiniteGame
from lrl_agents.games.polymatrix import Polymatrix
from lrl_agents.games.sequence_form import SequenceFormGame

_CELLS_AT_ONCE, _ROUNDING = 2**21, 1e-15
Entries = Iterable[tuple[Ints, Floats]]


def _tabulated(game: FiniteGame, plans: Sequence[Any], entries: Entries) -> Floats:
    """Each entry counts for every joint plan that has all its sequences."""
    pairs = zip(plans, game.treeplexes, strict=True)
    having = [own.tocsc()[:, tree.declared_order] for own, tree in pairs]
    counts = [np.diff(own.indptr).astype(np.int64) for own in having]
    tables = np.zeros((game.num_players, math.prod(own.shape[0] for own in plans)))
    sizes_of_terms = np.zeros_like(tables)
    for sequences, payoffs in entries:
        cells = math.prod(own[column] for own, column in zip(counts, sequences.T, strict=True))
        cuts = np.flatnonzero(np.diff(np.cumsum(cells) // _CELLS_AT_ONCE)) + 1
        for entry in np.split(np.arange(len(payoffs)), cuts):
            joint = np.zeros(len(entry), np.int64)
            for own, count, column in zip(having, counts, sequences.T, strict=True):
                sizes, starts = count[column[entry]], own.indptr[column[entry]].astype(np.int64)
                joint = np.repeat(joint * own.shape[0], sizes) + own.indices[spans(starts, sizes)]
                entry = np.repeat(entry, sizes)
            for player in np.flatnonzero(payoffs.any(axis=0)):
                np.add.at(tables[player], joint, payoffs[entry, player])
                np.add.at(sizes_of_terms[player], joint, np.abs(payoffs[entry, player]))
    # What is left of terms that cancel would pass for a small payoff.
    tables[np.abs(tables) < _ROUNDING * sizes_of_terms] = 0.0
    return tables


def payoff_tables(game: FiniteGame, plans: Sequence[Any]) -> tuple[Floats, Floats]:
    """By player and joint plan: the payoffs, up to a constant; and those less all large offsets."""
    if isinstance(game, Polymatrix):
        whole, shown = game.entries(centered=False), game.entries(centered=True)
        return _tabulated(game, plans, whole), _tabulated(game, plans, shown)
    assert isinstance(game, SequenceFormGame)
    if centered := game.operator.centered:
        whole, shown = centered.shifted.entries(), centered.shown.entries()
        return _tabulated(game, plans, whole), _tabulated(game, plans, shown)
    return (tables := _tabulated(game, plans, game.operator.entries())), tables
