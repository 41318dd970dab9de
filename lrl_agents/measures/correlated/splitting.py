"""With two players, a few profiles around the average can stand for any number.

A player's utility vector is linear in the other's strategy. So `cce_gap` and the payoffs depend
only on the average profile, and on each payoff's excess over that of independent play. Playing
`average + d` or `average - d` by a fair coin keeps the average, and adds an excess that is
quadratic in `d`. Two such coins usually make up both excesses.
"""

import numpy as np

from lrl_agents._runtime.rules.vocabulary import Value
from lrl_agents._support.arrays import Floats
from lrl_agents.games.finite import FiniteGame
from lrl_agents.measures.correlated.rows import Mixture, RowMaker, parts_of, payoff_scales
from lrl_agents.sets.treeplex import Treeplex

_MOST_TRIES, _TRIES_FROM_ONE_START = 6, 3
_TOLERANCE = 1e-14


def _step(tree: Treeplex, strategy: Value, utility: Value) -> Value:
    """A long step towards `utility` that stays in the treeplex, also when taken backwards."""

    def leaning(signs: Value, behavior: Value) -> Value:
        mean = (signs * behavior).sum(axis=0)
        return (signs - mean) / (1 + abs(mean))

    def ratio(above: Value, leanings: Value) -> Value:
        return np.clip(above + (1 - abs(above)) * leanings, -1.0, 1.0)

    behavior = tree.normalize(strategy)
    signs = np.where(tree.advantages(behavior, utility) > 0, 1.0, -1.0)
    return strategy * tree.fold_down(ratio, 0.0, tree.by_infoset(leaning, signs, behavior))


def split(game: FiniteGame, row_of: RowMaker, mixture: Mixture) -> Mixture | None:
    """None where the players were too strongly correlated."""
    mean, mass = mixture.mean(), mixture.weights.sum()
    average, utilities, earned, _ = parts_of(game, mean)
    scales, center = payoff_scales(game, mean), row_of(average / average[0])

    def by_player(strategies: Floats, utilities: Floats) -> Floats:
        return np.add.reduceat(strategies * utilities, game.offsets[:-1])

    excess = (earned - by_player(average, utilities)) / scales
    if np.abs(excess).max() <= _TOLERANCE:
        return Mixture(np.array([mass]), center[None])
    average, utilities = parts_of(game, center)[:2]
    step, rng, steps, effects = game.new_profile(), np.random.default_rng(0), [], []

    def answer(player: int, change: Floats) -> Floats:
        """Turn one player's step towards `change`. Returns the change that the step now makes."""
        own = slice(*game.offsets[player : player + 2])
        step[own] = game.treeplexes[player].compiled(_step, 2)(average[own], change[own])
        return parts_of(game, row_of(average + step)).utilities - utilities

    for tries in range(_MOST_TRIES):
        if not tries % _TRIES_FROM_ONE_START:
            change = answer(1, rng.normal(size=len(step)))
        change = answer(tries % 2, change)
        steps.append(step.copy())
        effects.append(by_player(step, change) / scales)
        shares = np.linalg.lstsq(np.transpose(effects), excess, rcond=1e-10)[0]
        total = np.abs(shares).sum()
        if 0 < total <= 1 and np.abs(shares @ effects - excess).max() <= _TOLERANCE:
            chosen = np.sqrt(total) * np.array(steps)
            chosen[shares < 0, : game.offsets[1]] *= -1
            rows = [row_of(average + each) for each in (*chosen, *-chosen)]
            return Mixture(np.tile(np.abs(shares), 2) * (mass / total / 2), np.array(rows))
    return None
